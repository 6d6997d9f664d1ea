// A button that has just moved on the screen may have come under a click that was meant for another.
import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const SETTLING_MS = 700;

interface Steady {
  isSteady: boolean;
  // Looks again, for the moment of a click.
  staysSteady: () => boolean;
}

// Scrolling alone is the person's own doing, and does not count as a move.
export function useSteady(box: RefObject<HTMLElement>): Steady {
  const last = useRef({ onScreen: NaN, onPage: NaN, pageHeight: NaN, movedAt: 0 }).current;
  const [moves, setMoves] = useState(0);
  const [settled, setSettled] = useState(-1);
  const staysSteady = (): boolean => {
    const onScreen = Math.round(box.current?.getBoundingClientRect().top ?? 0);
    const now = {
      onScreen,
      onPage: box.current?.offsetTop ?? 0,
      pageHeight: document.documentElement.scrollHeight,
    };
    if (onScreen !== last.onScreen && (now.onPage !== last.onPage || now.pageHeight !== last.pageHeight)) {
      last.movedAt = performance.now();
      setMoves((count) => count + 1);
    }
    Object.assign(last, now);
    return performance.now() - last.movedAt >= SETTLING_MS / 2;
  };
  useLayoutEffect(() => void staysSteady());
  useLayoutEffect(() => {
    const observer = new ResizeObserver(staysSteady);
    observer.observe(document.body);
    addEventListener("scroll", staysSteady, true);
    return () => {
      observer.disconnect();
      removeEventListener("scroll", staysSteady, true);
    };
  }, []);
  useLayoutEffect(() => {
    const timer = setTimeout(() => setSettled(moves), SETTLING_MS);
    return () => clearTimeout(timer);
  }, [moves]);
  return { isSteady: settled === moves, staysSteady };
}

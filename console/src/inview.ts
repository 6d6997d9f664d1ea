import type { RefObject } from "preact";
import { useEffect, useState } from "preact/hooks";

export function useInView(element: RefObject<HTMLElement>): boolean {
  const [isInView, setInView] = useState(false);
  useEffect(() => {
    const watcher = new IntersectionObserver((entries) => setInView(Boolean(entries.at(-1)?.isIntersecting)));
    if (element.current) watcher.observe(element.current);
    return () => watcher.disconnect();
  }, []);
  return isInView;
}

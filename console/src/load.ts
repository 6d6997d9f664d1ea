import { useEffect, useState } from "preact/hooks";
import { Refusal } from "./api";

export interface Loaded<T> {
  value?: T; // the last good one, which stays while there is a refusal
  refusal?: Refusal;
  reload: () => void;
}

export function asRefusal(thrown: unknown): Refusal {
  return thrown instanceof Refusal ? thrown : new Refusal("disconnected", "the answer was cut short");
}

export function pause(seconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, seconds * 1000));
}

/**
 * Loads `what`, and again when that changes. With `every` it repeats after that many seconds, while
 * the page is in view. It tries again by itself while the gateway is away.
 */
export function useLoad<T>(what: string, load: (signal: AbortSignal) => Promise<T>, every = 0): Loaded<T> {
  const [state, setState] = useState<{ what: string; value?: T; refusal?: Refusal }>({ what });
  const [round, setRound] = useState(0);
  useEffect(() => {
    const leaving = new AbortController();
    const once = async (): Promise<number> => {
      try {
        const value = await load(leaving.signal);
        if (!leaving.signal.aborted) setState({ what, value });
        return every;
      } catch (thrown) {
        const refusal = asRefusal(thrown);
        if (!leaving.signal.aborted) setState((old) => ({ ...(old.what === what && old), what, refusal }));
        return refusal.code === "disconnected" ? 2 : every;
      }
    };
    void (async () => {
      for (let wait = await once(); wait;) {
        await pause(wait);
        if (leaving.signal.aborted) return;
        if (!document.hidden) wait = await once();
      }
    })();
    return () => leaving.abort();
  }, [what, every, round]);
  return { ...(state.what === what && state), reload: () => setRound((count) => count + 1) };
}

/** Runs what a button does, and tells how it is going. */
export function useAction(): {
  run: (work: () => Promise<unknown>) => void;
  isBusy: boolean;
  refusal?: Refusal;
} {
  const [state, setState] = useState<{ isBusy: boolean; refusal?: Refusal }>({ isBusy: false });
  const run = (work: () => Promise<unknown>): void => {
    setState({ isBusy: true });
    work().then(
      () => setState({ isBusy: false }),
      (thrown) => setState({ isBusy: false, refusal: asRefusal(thrown) }),
    );
  };
  return { run, ...state };
}

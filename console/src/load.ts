import { useEffect, useState } from "preact/hooks";
import { Refusal } from "./api";
import { Store, useStore } from "./store";

export interface Loaded<T> {
  value?: T; // the last good one, which stays while there is a refusal
  refusal?: Refusal;
  reload: () => void;
}

const epoch = new Store(0);

/** For when something has changed: every view that repeats is loaded again at once. */
export function refreshAll(): void {
  epoch.set(epoch.value + 1);
}

/** Returns what ends the subscription. */
export function onRefresh(listener: () => void): () => void {
  return epoch.subscribe(listener);
}

/** As `every`, for a view that is loaded again only then. */
export const ON_CHANGE = Infinity;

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
  const changes = useStore(epoch);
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
      for (let wait = await once(); wait && wait !== ON_CHANGE;) {
        await pause(wait);
        if (leaving.signal.aborted) return;
        if (!document.hidden) wait = await once();
      }
    })();
    return () => leaving.abort();
  }, [what, every, round, every && changes]);
  return { ...(state.what === what && state), reload: () => setRound((count) => count + 1) };
}

import { useEffect, useState } from "preact/hooks";

import type { Progress, Tell } from "./act";
import type { Refusal } from "./api";
import { connection } from "./live";
import { asRefusal } from "./load";

interface State<T> {
  isBusy: boolean;
  progress?: Progress;
  result?: T;
  refusal?: Refusal;
}

export interface Action<T> extends State<T> {
  run: (work: (tell: Tell) => Promise<T>) => void;
  clear: () => void;
}

/** Runs what a button does, and tells how it is going. */
export function useAction<T = unknown>(): Action<T> {
  const [state, setState] = useState<State<T>>({ isBusy: false });
  const run: Action<T>["run"] = (work) => {
    setState({ isBusy: true });
    work((progress) => setState({ isBusy: true, progress })).then(
      (result) => setState({ isBusy: false, result }),
      (thrown) => setState({ isBusy: false, refusal: asRefusal(thrown) }),
    );
  };
  const clear = (): void => setState({ isBusy: false });
  const isCutOff = state.refusal?.code === "disconnected";
  useEffect(() => connection.subscribe((now) => isCutOff && now === "live" && clear()), [isCutOff]);
  return { run, clear, ...state };
}

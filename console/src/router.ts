// Every view has a URL. It is in the fragment, so the gateway and a proxy need know none of them.
import { useLayoutEffect } from "preact/hooks";

import { query } from "./api";
import { Store } from "./store";

export interface Place {
  path: string[];
  parameters: Record<string, string | undefined>;
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function readPlace(): Place {
  const [path = "", ...search] = location.hash.slice(1).split("?");
  return {
    path: path.split("/").filter(Boolean).map(decode),
    parameters: Object.fromEntries(new URLSearchParams(search.join("?"))),
  };
}

export const place = new Store(readPlace());
/** Whether the screen holds something that was typed and is not saved. */
export const unsaved = new Store(false);

addEventListener("beforeunload", (event) => unsaved.value && event.preventDefault());
addEventListener("hashchange", ({ oldURL }) =>
  !unsaved.value || confirm("Leave, and lose what you have typed?")
    ? place.set(readPlace())
    : history.replaceState(null, "", oldURL),
);

export function useUnsaved(isUnsaved: boolean): void {
  useLayoutEffect(() => {
    unsaved.set(isUnsaved);
    return () => unsaved.set(false);
  }, [isUnsaved]);
}

export function link(path: string[], parameters: Place["parameters"] = {}): string {
  return `#/${path.map(encodeURIComponent).join("/")}${query(parameters)}`;
}

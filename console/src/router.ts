// Every view has a URL. It is in the fragment, so the gateway and a proxy need know none of them.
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
addEventListener("hashchange", () => place.set(readPlace()));

export function link(path: string[], parameters: Place["parameters"] = {}): string {
  return `#/${path.map(encodeURIComponent).join("/")}${query(parameters)}`;
}

// The key that has signed in. It lives in sessionStorage and never in a cookie, which a browser would
// also send to every app on another port of this host.
import { Store } from "./store";
import type { Key, Scope } from "./types";

const ITEM = "sidebox-key";
const SCOPES: Scope[] = ["read", "write", "operate", "deploy", "admin"];

interface Session {
  secret: string | null;
  key?: Key; // once the gateway has said whose the secret is
  farewell?: string; // why the last session ended
}

export const session = new Store<Session>({ secret: sessionStorage.getItem(ITEM) });

export function signIn(secret: string, key: Key): void {
  sessionStorage.setItem(ITEM, secret);
  session.set({ secret, key });
}

export function signOut(farewell?: string): void {
  sessionStorage.removeItem(ITEM);
  session.set({ secret: null, farewell });
}

export function may(scope: Scope): boolean {
  return SCOPES.indexOf(session.value.key?.scope ?? "read") >= SCOPES.indexOf(scope);
}

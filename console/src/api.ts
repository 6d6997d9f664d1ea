// Requests to the gateway. Paths are relative, so that the console works under a proxy's prefix.
import { session, signOut } from "./session";

export interface Conflict {
  path: string;
  reason: string;
  change_id?: string; // the later change that caused it
  key?: string;
}

export class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly advice?: string, // the ID of a remedy, which the message then leaves out
    readonly conflicts: Conflict[] = [],
  ) {
    super(message);
  }
}

interface Told {
  error?: { code: string; message: string; conflicts?: Conflict[] };
  advice?: { id: string; cause: string };
}

interface Options {
  method?: string;
  body?: object;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  secret?: string; // to try, instead of the session's
}

async function readRefusal(response: Response): Promise<Refusal> {
  const { error, advice } = (await response.json().catch(() => ({}))) as Told;
  if (error) return new Refusal(error.code, advice?.cause ?? error.message, advice?.id, error.conflicts);
  return new Refusal(
    "disconnected",
    `a proxy answered with HTTP ${response.status}. Check that the gateway runs`,
  );
}

export async function send(path: string, options: Options = {}): Promise<Response> {
  const secret = options.secret ?? session.value.secret;
  const response = await fetch(`v1/${path}`, {
    method: options.method ?? (options.body ? "POST" : "GET"),
    body: options.body && JSON.stringify(options.body),
    headers: { Authorization: `Bearer ${secret}`, ...options.headers },
    signal: options.signal,
    cache: "no-store",
  }).catch(() => {
    throw new Refusal("disconnected", "the gateway does not answer. Check that it runs");
  });
  if (response.ok) return response;
  if (response.status === 401 && secret === session.value.secret) {
    signOut("Your key was revoked, or has expired. Sign in with another.");
  }
  throw await readRefusal(response);
}

export async function ask<T>(path: string, options?: Options): Promise<T> {
  return (await (await send(path, options)).json()) as T;
}

/**
 * With a slash, a name can only be a container's. Without, it would mean a service of that name once the
 * container has gone.
 */
export function exactly(body: object): object {
  return "app" in body && typeof body.app === "string" ? { ...body, app: `/${body.app}` } : body;
}

/** Calls a tool that only reads. The activity lists it once, however often a screen repeats it. */
export function read<T>(tool: string, body: object, signal?: AbortSignal): Promise<T> {
  return ask(`tools/sandbox_${tool}`, { body: exactly(body), signal, headers: { "Sidebox-Polling": "1" } });
}

export function query(parameters: Record<string, string | number | undefined>): string {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

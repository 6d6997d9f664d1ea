// The apps, and how each is doing.
import { ask } from "./api";
import { useLoad, type Loaded } from "./load";
import type { App, Finding, Partly } from "./types";
import type { Tone } from "./words";

const MILD = ["stopped", "paused", "memory_limit", "cpu_throttled", "files_changed", "log_errors"];

export type Overview = { apps: App[] } & Partly;

export function useOverview(every: number): Loaded<Overview> {
  return useLoad("apps", (signal) => ask<Overview>("overview", { signal }), every);
}

export function toneOf(finding: Finding): Tone {
  return MILD.includes(finding.kind) ? "warn" : "bad";
}

/** As far as the Engine knows. An app that has been stopped has exited with 0, or by TERM or KILL. */
export function condition(app: App): [Tone, string] {
  const code = Number(/^Exited \((\d+)/.exec(app.status)?.[1]);
  if (app.state === "exited")
    return [[0, 137, 143].includes(code) ? "quiet" : "bad", code ? "exited" : "finished"];
  if (app.state !== "running")
    return [["created", "paused"].includes(app.state) ? "quiet" : "bad", app.state];
  if (!app.health) return ["good", "running"];
  return [app.health === "healthy" ? "good" : app.health === "starting" ? "warn" : "bad", app.health];
}

/** Such as "Up 2 hours". */
export function uptime(app: App): string {
  return app.status.replace(/ \((un)?health.*/, "");
}

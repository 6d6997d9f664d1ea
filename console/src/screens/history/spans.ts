// From an app's events, when it was up, unhealthy or down.
import type { Event } from "../../types";

export const STATES = {
  up: "up",
  unhealthy: "unhealthy",
  down: "down",
  looping: "crash loop",
  stopped: "stopped",
};

export interface Span {
  state: keyof typeof STATES;
  from: number;
  to: number;
}

// A removal says nothing: a stop has come before it, and the next container may be up already.
function stateAfter({ kind, health, exit_code, killed, oom_killed }: Event): Span["state"] | undefined {
  if (kind === "health") return health === "healthy" ? "up" : "unhealthy";
  if (kind === "exited") return !oom_killed && (exit_code === 0 || killed) ? "stopped" : "down";
  return kind === "started" ? "up" : kind === "stopped" ? "stopped" : undefined;
}

/** The events are newest first. Nothing is known of the time before the oldest. */
export function spansOf(events: Event[], now: number): Span[] {
  const spans: Span[] = [];
  const turn = (state: Span["state"], time: string): void => {
    const from = Date.parse(time);
    // The start of a crash loop reaches back over what was told meanwhile.
    while ((spans.at(-1)?.from ?? 0) >= from) spans.pop();
    const last = spans.at(-1);
    if (last?.state === state) return void (last.to = now);
    if (last) last.to = from;
    spans.push({ state, from, to: now });
  };
  for (const event of events.toReversed()) {
    const state = stateAfter(event);
    if (state === "down" && event.first_time) turn("looping", event.first_time);
    if (state) turn(state, event.time);
  }
  return spans;
}

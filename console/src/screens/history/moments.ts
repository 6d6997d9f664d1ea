// The rows of a timeline: events and snapshots, in words.
import type { Event, Snapshot } from "../../types";
import { occasion, type Tone } from "../../words";

export interface Moment {
  id: string;
  time: string;
  apps: string[];
  tone: Tone;
  title: string;
  mark?: "revision" | "change" | "snapshot"; // what was done to the app, which its band shows
  event?: Event;
  snapshot?: Snapshot;
}

function exitWords({ exit_code, oom_killed, killed, count = 1 }: Event): [Tone, string] {
  const how = oom_killed
    ? "Ran out of memory"
    : killed
      ? "Was killed"
      : exit_code === null
        ? "Exited"
        : `Exited with ${exit_code}`;
  return [oom_killed || (exit_code && !killed) ? "bad" : "quiet", count > 1 ? `${how}, ${count} times` : how];
}

/** The event of the revision that this one followed. */
export function predecessor(event: Event, events: Event[]): Event | undefined {
  return events.find(
    ({ app, revision }) => app === event.app && revision && revision < (event.revision ?? 0),
  );
}

// An app's setup also changes in place when it gets its earlier container back.
function isRollback(event: Event, events: Event[]): boolean {
  return event.kind === "updated" && (predecessor(event, events) ?? event).container !== event.container;
}

function wordsOf(event: Event): [Tone, string] {
  const { kind, revision, health, signal, undoes } = event;
  if (kind === "exited") return exitWords(event);
  const words: Record<string, [Tone, string] | undefined> = {
    created: [
      "busy",
      event.differences?.length || revision === 1
        ? `Revision ${revision}`
        : `Recreated, as revision ${revision}`,
    ],
    updated: ["busy", `Revision ${revision}, in place`],
    change: ["busy", undoes ? "Undo" : event.of_setup ? "Configured" : "Files changed"],
    restored: ["busy", "A snapshot's data was put back"],
    started: ["good", "Started"],
    stopped: ["quiet", "Stopped"],
    removed: ["quiet", "A container was removed"],
    oom: ["bad", "A process ran out of memory"],
    health: health === "healthy" ? ["good", "Became healthy"] : ["warn", "Became unhealthy"],
    signalled: ["quiet", `Was sent ${signal}`],
  };
  return words[kind] ?? ["quiet", kind];
}

/** Newest first. */
export function momentsOf(events: Event[], snapshots: Snapshot[]): Moment[] {
  const ofEvent = (event: Event): Moment => {
    const [tone, title]: [Tone, string] = isRollback(event, events)
      ? ["warn", `Rolled back, as revision ${event.revision}`]
      : wordsOf(event);
    const { time, app, kind } = event;
    const mark = event.revision ? "revision" : ["change", "restored"].includes(kind) ? "change" : undefined;
    return { id: `${event.first_time ?? time} ${app} ${kind}`, time, apps: [app], tone, title, mark, event };
  };
  const ofSnapshot = (snapshot: Snapshot): Moment => {
    const { snapshot_id: id, time, apps } = snapshot;
    return {
      id,
      time,
      apps,
      tone: "busy",
      title: `Snapshot${occasion(snapshot.before)}`,
      mark: "snapshot",
      snapshot,
    };
  };
  return [...events.map(ofEvent), ...snapshots.map(ofSnapshot)].sort((a, b) => b.time.localeCompare(a.time));
}

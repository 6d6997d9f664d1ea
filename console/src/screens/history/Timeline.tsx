// All that has happened to an app or a project, under the bands that show how each app was doing.
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { read } from "../../api";
import { useLoad } from "../../load";
import { Configure } from "../../parts/Configure";
import { Opens } from "../../parts/Dialog";
import { Differences } from "../../parts/Facts";
import { Badge, Clock } from "../../parts/Marks";
import { Empty, Show, Unreachable } from "../../parts/Notice";
import { Restore } from "../../parts/Restore";
import { Code, Text } from "../../parts/Text";
import { link, type Place } from "../../router";
import { may } from "../../session";
import type { Event, Partly, Snapshot } from "../../types";
import { duration, size } from "../../words";
import { Bands } from "./Bands";
import { momentsOf, predecessor, type Moment } from "./moments";

const MOST_EVENTS = 500;
const FITTED = 40; // so many of the latest moments are in view, unless a range is chosen
const RANGES = [0, 1, 6, 24, 7 * 24]; // in hours

export type Subject = { app: string } | { project: string };
type Story = { events: Event[]; snapshots: Snapshot[]; truncated: boolean } & Partly;

// An app that has been removed still has its history, but its snapshots cannot be listed by name.
async function loadStory(of: Subject, signal: AbortSignal): Promise<Story> {
  const [history, copies] = await Promise.all([
    read<Story>("history", { ...of, limit: MOST_EVENTS }, signal),
    may("operate")
      ? read<Story>("snapshot", { ...of, action: "list" }, signal).catch(() => undefined)
      : undefined,
  ]);
  return { ...history, snapshots: copies?.snapshots ?? [] };
}

function Rollback({
  label,
  app,
  revision,
}: {
  label: string;
  app: string;
  revision: number;
}): JSX.Element | null {
  return may("deploy") ? (
    <Opens label={label} title={`Set ${app} up as in revision ${revision}?`} isWide>
      <Configure edit={{ app, revision: String(revision) }} />
    </Opens>
  ) : null;
}

function WayBack({
  moment: { event, snapshot },
  events,
}: {
  moment: Moment;
  events: Event[];
}): JSX.Element | null {
  if (snapshot) return <Restore label="Go back…" snapshot={snapshot} />;
  if (event?.change_id)
    return <a href={link(["apps", event.app, "changes"], { change: event.change_id })}>See it</a>;
  if (!event?.revision) return null;
  const { app, revision } = event;
  const newest = events.find((other) => other.app === app && other.revision);
  if (newest?.revision !== revision) return <Rollback label="Go back…" app={app} revision={revision} />;
  if (newest !== event) return null;
  const before = event.kind === "created" ? predecessor(event, events) : undefined;
  return (
    <span class="marks">
      <Badge tone="quiet">current</Badge>
      {before?.revision && <Rollback label="Take it back…" app={app} revision={before.revision} />}
    </span>
  );
}

function Details({ moment: { event, snapshot } }: { moment: Moment }): JSX.Element {
  const { key, reason } = event ?? snapshot ?? {};
  const words = [
    key && `by ${key}`,
    snapshot && size(snapshot.size_bytes),
    event?.undone && "undone",
    reason && `“${reason}”`,
  ];
  return (
    <>
      {event?.paths && <Code>{event.paths.join(" ")}</Code>}
      <span class="hint">
        <Text>{words.filter(Boolean).join(", ")}</Text>
        {event?.first_time && (
          <>
            since <Clock time={event.first_time} />
          </>
        )}
      </span>
      {Boolean(event?.differences?.length) && <Differences of={event?.differences ?? []} />}
    </>
  );
}

function Shown({
  story,
  hours,
  namesApps,
}: {
  story: Story;
  hours: number;
  namesApps: boolean;
}): JSX.Element {
  const [pointed, setPointed] = useState<Moment>();
  const { events } = story;
  const all = momentsOf(events, story.snapshots);
  const now = Math.max(Date.now(), Date.parse(all[0]?.time ?? ""));
  const oldest = all.slice(0, FITTED).at(-1);
  const from =
    now -
    (hours
      ? hours * 3_600_000
      : Math.max((now - Date.parse(oldest?.event?.first_time ?? oldest?.time ?? "")) * 1.04, 10_000));
  const moments = all.filter(({ time }) => Date.parse(time) >= from);
  return (
    <>
      <Bands
        events={events}
        moments={moments}
        from={from}
        now={now}
        pointed={pointed}
        onPick={({ id }) => document.getElementById(id)?.focus()}
      />
      {moments.length > 0 && (
        <ol class="list" onMouseLeave={() => setPointed(undefined)}>
          {moments.map((moment) => (
            <li
              key={moment.id}
              id={moment.id}
              class="row moment-row"
              tabIndex={-1}
              onMouseEnter={() => setPointed(moment)}
              onFocusIn={() => setPointed(moment)}
            >
              <Clock time={moment.time} />
              <i class={moment.mark ? `mark ${moment.mark}` : `pip ${moment.tone}`} />
              <div class="moment">
                {namesApps && (
                  <span class="hint">
                    <Text>{moment.apps.join(", ")}</Text>
                  </span>
                )}
                <strong class={moment.mark || moment.tone === "bad" ? moment.tone : "usual"}>
                  {moment.title}
                </strong>
                <Details moment={moment} />
              </div>
              <WayBack moment={moment} events={events} />
            </li>
          ))}
        </ol>
      )}
      {(moments.length < all.length || story.truncated) && (
        <p class="hint">
          {moments.length < all.length
            ? "There are older events; choose a longer time."
            : `These are the last ${MOST_EVENTS} events.`}
        </p>
      )}
    </>
  );
}

export function Range({ place }: { place: Place }): JSX.Element {
  const { hours = "" } = place.parameters;
  return (
    <select
      aria-label="Time"
      value={hours}
      onChange={(event) =>
        location.replace(link(place.path, { ...place.parameters, hours: event.currentTarget.value }))
      }
    >
      {RANGES.map((each) => (
        <option value={each || ""}>{each ? `The last ${duration(each * 3600)}` : "The latest events"}</option>
      ))}
    </select>
  );
}

export function Timeline({ of, place }: { of: Subject; place: Place }): JSX.Element {
  const loaded = useLoad(JSON.stringify(of), (signal) => loadStory(of, signal), 5);
  const { hours = "" } = place.parameters;
  return (
    <>
      <Unreachable of={loaded.value} />
      <Show loaded={loaded} what="the history">
        {(story) =>
          story.events.length ? (
            <Shown story={story} hours={Math.max(Number(hours) || 0, 0)} namesApps={"project" in of} />
          ) : (
            <Empty title="Nothing has happened yet">
              Its revisions, exits, changes and snapshots appear here.
            </Empty>
          )
        }
      </Show>
    </>
  );
}

import type { JSX } from "preact";

import { ask, query, read } from "../../api";
import { useLoad } from "../../load";
import { Changed } from "../../parts/Changed";
import { ChangeView } from "../../parts/ChangeView";
import { Badge, Clock } from "../../parts/Marks";
import { Empty, Show } from "../../parts/Notice";
import { Text } from "../../parts/Text";

import { link, type Place } from "../../router";
import type { Call, Change } from "../../types";
import { count } from "../../words";
import type { TabProps } from "./tab";

const PAGE = 100;

function Row({ change, place }: { change: Change; place: Place }): JSX.Element {
  const isOpen = change.id === place.parameters.change;
  return (
    <li>
      <a
        class="row change-row"
        aria-expanded={isOpen}
        href={link(place.path, { ...place.parameters, change: isOpen ? undefined : change.id })}
      >
        <Clock time={change.time} />
        <span class="who">
          <Text>{change.key}</Text>
        </span>
        <Changed change={change} />
        <span class="marks">
          {change.undone && <Badge tone="quiet">undone</Badge>}
          {!change.differences && (
            <Badge tone={change.undone ? "quiet" : "warn"}>{count(change.files, "path")}</Badge>
          )}
        </span>
      </a>
      {isOpen && (
        <div class="opened">
          {change.reason && (
            <blockquote>
              <Text>{change.reason}</Text>
            </blockquote>
          )}
          <ChangeView id={change.id} state={change.undone} />
        </div>
      )}
    </li>
  );
}

function Unrecorded({ app }: { app: string }): JSX.Element | null {
  const filter = { app, outcome: "changed" };
  const { value } = useLoad(
    app,
    (signal) => ask<{ activity: Call[] }>(`activity${query({ ...filter, limit: 200 })}`, { signal }),
    15,
  );
  const number = value?.activity.filter((call) => call.unrecorded).length;
  return number ? (
    <p class="notice warn">
      {count(number, "command")} ran unrecorded, and may have changed files that are not listed here.
      <a href={link(["activity"], filter)}>See the calls</a>
    </p>
  ) : null;
}

export function Changes({ app, place, inspected }: TabProps): JSX.Element {
  const { until, change: wanted } = place.parameters;
  const loaded = useLoad(
    `${until}`,
    (signal) => read<{ changes: Change[] }>("changes", { app, until, limit: PAGE }, signal),
    5,
  );
  return (
    <Show loaded={loaded} what="the changes">
      {({ changes }) => {
        // Times are listed to the millisecond, so pages overlap rather than leave one out.
        const older =
          changes.length === PAGE && new Date(Date.parse(changes.at(-1)?.time ?? "") + 1).toISOString();
        return (
          <>
            {inspected && <Unrecorded app={inspected.app} />}
            {wanted && !changes.some(({ id }) => id === wanted) && <ChangeView id={wanted} />}
            {changes.length ? (
              <ul class="list">
                {changes.map((change) => (
                  <Row key={change.id} change={change} place={place} />
                ))}
              </ul>
            ) : (
              <Empty title="No change is recorded">
                When a call or a command writes to this app's files, its diff appears here, with a way to undo
                it.
              </Empty>
            )}
            <div class="actions">
              {until && (
                <a class="button" href={link(place.path)}>
                  Show the newest
                </a>
              )}
              {older && (
                <a class="button" href={link(place.path, { until: older })}>
                  Show older changes
                </a>
              )}
            </div>
          </>
        );
      }}
    </Show>
  );
}

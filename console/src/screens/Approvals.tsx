import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { ask } from "../api";
import { refreshWaiting, waiting } from "../live";
import { useAction, useLoad } from "../load";
import { When } from "../parts/Marks";
import { Empty, Loading, NeedsKey, Refused, Show, Unreachable } from "../parts/Notice";
import { Text } from "../parts/Text";
import { link, type Place } from "../router";
import { may } from "../session";
import { useStore } from "../store";
import type { Approval } from "../types";
import { Request } from "./Request";

function Ended({ approval }: { approval: Approval }): JSX.Element {
  const { id, key, app, state, decided_by } = approval;
  return (
    <p class={state === "approved" ? "notice good" : "notice"} role="status">
      <span>
        <Text>{`The call by ${key} on ${app} ${state === "expired" ? "has" : "was"} ${state}${decided_by ? ` by ${decided_by}` : ""}.`}</Text>
      </span>
      <a href={link(["activity", id])}>See the call</a>
    </p>
  );
}

function Grants({ round }: { round: string }): JSX.Element | null {
  const loaded = useLoad(
    round,
    (signal) => ask<{ approvals: Approval[] }>("approvals?state=granted", { signal }),
    10,
  );
  const { run, refusal } = useAction();
  if (!loaded.value?.approvals.length) return null;
  return (
    <section>
      <h2>Going on unasked</h2>
      <Refused refusal={refusal} />
      <ul class="list">
        {loaded.value.approvals.map(({ id, key, app, grant_ends = "" }) => (
          <li key={id} class="row grant-row">
            <span>
              <strong>
                <Text>{key}</Text>
              </strong>{" "}
              on <Text>{app}</Text>; this ends <When time={grant_ends} />
            </span>
            <button
              onClick={() =>
                run(() => ask(`approvals/${id}/grant`, { method: "DELETE" }).then(loaded.reload))
              }
            >
              Make it ask again
            </button>
          </li>
        ))}
      </ul>
    </section>
  );
}

// A decided request leaves a note in its place, which leads to its call.
function All(): JSX.Element {
  const answer = useStore(waiting);
  const [decided, setDecided] = useState<Approval[]>([]);
  const onDecided = (approval: Approval): void => {
    setDecided((old) => [...old.slice(-4), approval]);
    void refreshWaiting();
  };
  if (!answer) return <Loading what="the approvals" />;
  const pending = answer.approvals.filter(({ id }) => !decided.some((other) => other.id === id));
  const shown = [...decided, ...pending].sort((a, b) => a.time.localeCompare(b.time));
  return (
    <>
      <Unreachable of={answer} />
      {shown.map((approval) =>
        approval.state === "pending" ? (
          <Request key={approval.id} approval={approval} onDecided={onDecided} />
        ) : (
          <Ended key={approval.id} approval={approval} />
        ),
      )}
      {!pending.length && (
        <Empty title="Nothing is waiting">
          When a key that was made with <code>--approval</code> wants to change something, it asks here first.
          This tab's title counts the requests.
        </Empty>
      )}
      <Grants round={decided.at(-1)?.id ?? ""} />
    </>
  );
}

function One({ id }: { id: string }): JSX.Element {
  const isListed = useStore(waiting)?.approvals.some((approval) => approval.id === id);
  const loaded = useLoad(`${id} ${isListed !== false}`, (signal) =>
    ask<{ approval: Approval }>(`approvals/${encodeURIComponent(id)}`, { signal }),
  );
  return (
    <>
      <Show loaded={loaded} what="the request">
        {({ approval }) =>
          approval.state === "pending" ? (
            <Request approval={approval} onDecided={loaded.reload} />
          ) : (
            <Ended approval={approval} />
          )
        }
      </Show>
      <p>
        <a href={link(["approvals"])}>See all that wait</a>
      </p>
    </>
  );
}

export function Approvals({ place }: { place: Place }): JSX.Element {
  const id = place.path[1];
  return (
    <>
      <div class="heading">
        <h1>Approvals</h1>
      </div>
      {!may("admin") ? <NeedsKey scope="admin" to="decide approvals" /> : id ? <One id={id} /> : <All />}
    </>
  );
}

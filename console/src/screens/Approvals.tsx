import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { ask } from "../api";
import { refreshWaiting, waiting } from "../live";
import { useAction, useLoad } from "../load";
import { Badge, When } from "../parts/Marks";
import { Empty, Loading, NeedsKey, Refused, Show, Unreachable } from "../parts/Notice";
import { Text } from "../parts/Text";
import { link, type Place } from "../router";
import { may } from "../session";
import { useStore } from "../store";
import type { Approval } from "../types";
import { Request } from "./Request";

const MOST_NOTES = 10;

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
  // Of a key's grants on one app, the last to end speaks for all.
  const byEnd = [...loaded.value.approvals].sort((a, b) =>
    (a.grant_ends ?? "").localeCompare(b.grant_ends ?? ""),
  );
  const grants = new Map(byEnd.map((grant) => [JSON.stringify([grant.key, grant.node, grant.app]), grant]));
  return (
    <section>
      <h2>Going on unasked</h2>
      <Refused refusal={refusal} />
      <ul class="list">
        {[...grants.values()].map(({ id, key, app, grant_ends = "" }) => (
          <li key={id} class="row grant-row">
            <span>
              <Badge tone="warn">unasked</Badge>{" "}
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

function Gone({ id }: { id: string }): JSX.Element {
  const loaded = useLoad(id, (signal) => ask<{ approval: Approval }>(`approvals/${id}`, { signal }));
  return (
    <Show loaded={loaded} what="the request">
      {({ approval }) => <Ended approval={approval} />}
    </Show>
  );
}

// A request that ends leaves a note of its own height, so that no other moves under the pointer.
function Slot(props: { approval: Approval; isWaiting: boolean; onDecided: () => void }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const height = useRef<number>();
  const [decided, setDecided] = useState<Approval>();
  const hasEnded = Boolean(decided) || !props.isWaiting;
  height.current = hasEnded ? (height.current ?? box.current?.getBoundingClientRect().height) : undefined;
  const onDecided = (approval: Approval): void => {
    setDecided(approval);
    props.onDecided();
  };
  return (
    <div ref={box} class="slot" style={{ minHeight: height.current }}>
      {!hasEnded ? (
        <Request approval={props.approval} onDecided={onDecided} />
      ) : decided ? (
        <Ended approval={decided} />
      ) : (
        <Gone id={props.approval.id} />
      )}
    </div>
  );
}

function All(): JSX.Element {
  const answer = useStore(waiting);
  const seen = useRef(new Map<string, Approval>()).current;
  const [decisions, setDecisions] = useState(0);
  const onDecided = (): void => {
    setDecisions((count) => count + 1);
    void refreshWaiting();
  };
  if (!answer) return <Loading what="the approvals" />;
  const pending = answer.approvals;
  const isWaiting = (id: string): boolean => pending.some((approval) => approval.id === id);
  for (const approval of pending) seen.set(approval.id, approval);
  for (const id of [...seen.keys()].filter((id) => !isWaiting(id)).slice(0, -MOST_NOTES)) seen.delete(id);
  return (
    <>
      <Unreachable of={answer} />
      <Grants round={String(decisions)} />
      {[...seen.values()].map((approval) => (
        <Slot
          key={approval.id}
          approval={approval}
          isWaiting={isWaiting(approval.id)}
          onDecided={onDecided}
        />
      ))}
      {!pending.length && (
        <Empty title="Nothing is waiting">
          When a key that was made with <code>--approval</code> wants to change something, it asks here first.
          This tab's title counts the requests.
        </Empty>
      )}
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

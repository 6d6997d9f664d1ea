import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { useAction } from "../../action";
import { ask } from "../../api";
import { grants, refreshWaiting, waiting } from "../../live";
import { useLoad } from "../../load";
import { Badge, When } from "../../parts/Marks";
import { Empty, Loading, NeedsKey, Refused, Show, Unreachable } from "../../parts/Notice";
import { Text } from "../../parts/Text";
import { link, type Place } from "../../router";
import { may } from "../../session";
import { useStore } from "../../store";
import type { Approval } from "../../types";
import { Decided } from "./Decided";
import { Request } from "./Request";

const MOST_NOTES = 10;

function Grants(): JSX.Element | null {
  const { run, refusal } = useAction();
  // Of a key's grants on one app, the last to end speaks for all.
  const byEnd = useStore(grants).toSorted((a, b) => (a.grant_ends ?? "").localeCompare(b.grant_ends ?? ""));
  const shown = new Map(byEnd.map((grant) => [JSON.stringify([grant.key, grant.node, grant.app]), grant]));
  if (!shown.size) return null;
  return (
    <section>
      <h2>Going on unasked</h2>
      <Refused refusal={refusal} />
      <ul class="list">
        {[...shown.values()].map(({ id, key, app, grant_ends = "" }) => (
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
                run(() => ask(`approvals/${id}/grant`, { method: "DELETE" }).then(refreshWaiting))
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
      {({ approval }) => <Decided approval={approval} />}
    </Show>
  );
}

// A request that ends leaves a note of its own height, so that no other moves under the pointer.
function Slot(props: { approval: Approval; isWaiting: boolean }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const height = useRef<number>();
  const [decided, setDecided] = useState<Approval>();
  const hasEnded = Boolean(decided) || !props.isWaiting;
  height.current = hasEnded ? (height.current ?? box.current?.getBoundingClientRect().height) : undefined;
  const onDecided = (approval: Approval): void => {
    setDecided(approval);
    void refreshWaiting();
  };
  // The button that had the focus has gone.
  useEffect(() => void (decided && box.current?.focus({ preventScroll: true })), [decided]);
  return (
    <div ref={box} class="slot" tabIndex={-1} style={{ minHeight: height.current }}>
      {!hasEnded ? (
        <Request approval={props.approval} onDecided={onDecided} />
      ) : decided ? (
        <Decided approval={decided} />
      ) : (
        <Gone id={props.approval.id} />
      )}
    </div>
  );
}

function All(): JSX.Element {
  const answer = useStore(waiting);
  const seen = useRef(new Map<string, Approval>()).current;

  if (!answer) return <Loading what="the approvals" />;
  const pending = answer.approvals;
  const isWaiting = (id: string): boolean => pending.some((approval) => approval.id === id);
  for (const approval of pending) seen.set(approval.id, approval);
  for (const id of [...seen.keys()].filter((id) => !isWaiting(id)).slice(0, -MOST_NOTES)) seen.delete(id);
  return (
    <>
      <Unreachable of={answer} />
      <Grants />
      {[...seen.values()].map((approval) => (
        <Slot key={approval.id} approval={approval} isWaiting={isWaiting(approval.id)} />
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
  const loaded = useLoad(id, (signal) =>
    ask<{ approval: Approval }>(`approvals/${encodeURIComponent(id)}`, { signal }),
  );
  useEffect(() => void (isListed === false && loaded.reload()), [isListed]);
  return (
    <>
      <Show loaded={loaded} what="the request">
        {({ approval }) =>
          approval.state === "pending" ? (
            <Slot approval={approval} isWaiting />
          ) : (
            <Decided approval={approval} />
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

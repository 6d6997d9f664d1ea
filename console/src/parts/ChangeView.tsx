// One change: its diff, and the way back.
import type { JSX } from "preact";

import { read } from "../api";
import { ON_CHANGE, useLoad } from "../load";
import { may } from "../session";
import type { Change } from "../types";
import { sentence } from "../words";
import { Opens } from "./Dialog";
import { Diff } from "./Diff";
import { Differences } from "./Facts";
import { Show } from "./Notice";
import { Text } from "./Text";
import { Undo } from "./Undo";

const UNKNOWN = ["not_found", "app_not_found", "ambiguous_app", "invalid_argument"];

interface Shown {
  changes: [Change];
  diff: string;
  truncated: boolean;
}

function WayBack({ change }: { change: Change }): JSX.Element | null {
  if (change.undone)
    return (
      <p class="notice good" role="status">
        This change has been undone.{" "}
        {!change.differences && "Most apps read a file again only after a restart."}
      </p>
    );
  if (!change.undoable)
    return (
      <p class="hint">
        <Text>{sentence(`it cannot be undone, since ${change.why_not}`)}</Text>
      </p>
    );
  return may(change.differences ? "deploy" : "write") ? (
    <div class="actions">
      <Opens label="Undo…" look="danger" title="Undo this change?">
        <Undo id={change.id} />
      </Opens>
    </div>
  ) : null;
}

/** It is loaded again when `state` differs. */
export function ChangeView({ id, state }: { id: string; state?: unknown }): JSX.Element {
  const loaded = useLoad(
    `${id} ${String(state)}`,
    (signal) => read<Shown>("changes", { change_id: id, max_bytes: 262144 }, signal),
    ON_CHANGE,
  );
  if (UNKNOWN.includes(loaded.refusal?.code ?? ""))
    return (
      <p class="notice">There is no such change. It may be too old, or its app may have been removed.</p>
    );
  return (
    <Show loaded={loaded} what="the diff">
      {({ changes: [change], diff, truncated }) => (
        <>
          {change.differences && <Differences of={change.differences} />}
          {(!change.differences || diff.includes("\n@@ ")) && <Diff diff={diff} />}
          {truncated && (
            <p class="hint">
              The rest is too long for this page. <code>sidebox diff {id}</code> shows more.
            </p>
          )}
          <WayBack change={change} />
        </>
      )}
    </Show>
  );
}

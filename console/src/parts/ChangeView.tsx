// One change: its diff, and the way back.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { act, read, Refusal } from "../api";
import { useLoad } from "../load";
import { may } from "../session";
import type { Change } from "../types";
import { count, sentence } from "../words";
import { Danger } from "./Danger";
import { Diff } from "./Diff";
import { Show } from "./Notice";
import { Text } from "./Text";

interface Shown {
  changes: [Change];
  diff: string;
  truncated: boolean;
}

function Undo({ change, onUndone }: { change: Change; onUndone: () => void }): JSX.Element {
  const [force, setForce] = useState(false);
  const undo = async (): Promise<void> => {
    try {
      await act("undo", { change_id: change.id, force, reason: "from the console" });
    } catch (thrown) {
      if (!(thrown instanceof Refusal) || thrown.code !== "conflict") throw thrown;
      setForce(true);
      // The rest of the message tells a model how to force it.
      throw new Refusal(thrown.code, thrown.message.replace(/, or pass force.*/s, ", or overwrite it"));
    }
    onUndone();
  };
  return (
    <Danger
      label="Undo…"
      question="Undo this change?"
      confirm={force ? "Overwrite and restore" : `Restore ${count(change.files, "path")}`}
      work={undo}
    >
      This puts {count(change.files, "path")} of <Text>{change.app}</Text> back as before the change, and
      removes what the change created. The app is not restarted. An undo can itself be undone.
    </Danger>
  );
}

export function ChangeView({ id, onUndone }: { id: string; onUndone?: () => void }): JSX.Element {
  const loaded = useLoad(id, (signal) =>
    read<Shown>("changes", { change_id: id, max_bytes: 262144 }, signal),
  );
  const refresh = (): void => {
    loaded.reload();
    onUndone?.();
  };
  return (
    <Show loaded={loaded} what="the diff">
      {({ changes: [change], diff, truncated }) => (
        <>
          <Diff diff={diff} />
          {truncated && (
            <p class="hint">
              The rest is too long for this page. <code>sidebox diff {id}</code> shows more.
            </p>
          )}
          {change.undone ? (
            <p class="notice good" role="status">
              This change has been undone. Most apps read a file again only after a restart.
            </p>
          ) : !change.undoable ? (
            <p class="hint">
              <Text>{sentence(`it cannot be undone, since ${change.why_not}`)}</Text>
            </p>
          ) : (
            may("write") && (
              <div class="actions">
                <Undo change={change} onUndone={refresh} />
              </div>
            )
          )}
        </>
      )}
    </Show>
  );
}

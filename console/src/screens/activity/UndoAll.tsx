// Takes back all that a key has changed since a time, newest first, as the content of a dialog.
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { act, type Tell } from "../../act";
import { useAction } from "../../action";
import { read, Refusal } from "../../api";
import { useLoad } from "../../load";
import { Changed } from "../../parts/Changed";
import { Buttons } from "../../parts/Dialog";
import { Badge, Clock, localTime, zonedTime } from "../../parts/Marks";
import { Refused, Show, Unreachable } from "../../parts/Notice";
import { Text } from "../../parts/Text";
import { Conflicts } from "../../parts/Undo";
import { link } from "../../router";
import type { Change, Partly } from "../../types";
import { count } from "../../words";

const PAGE = 200;

type Listed = { changes: Change[] } & Partly;

// A change and the undo of it leave nothing to take back, so neither is listed.
async function loadInForce(key: string, since: string, signal: AbortSignal): Promise<Listed> {
  const all = new Map<string, Change>();
  for (let until: string | undefined; ;) {
    const page = await read<Listed>("changes", { key, since, until, limit: PAGE }, signal);
    const known = all.size;
    for (const change of page.changes) all.set(change.id, change);
    if (page.changes.length < PAGE || all.size === known)
      return {
        ...page,
        changes: [...all.values()].filter(({ undone, undoes = "" }) => !undone && !all.has(undoes)),
      };
    until = new Date(Date.parse(page.changes.at(-1)?.time ?? "") + 1).toISOString();
  }
}

function Row({ change, isUndone }: { change: Change; isUndone: boolean }): JSX.Element {
  return (
    <li>
      <a class="row change-row" href={link(["apps", change.app, "changes"], { change: change.id })}>
        <Clock time={change.time} />
        <span class="who">
          <Text>{change.app}</Text>
        </span>
        <Changed change={change} />
        <span class="marks">
          {isUndone ? (
            <Badge tone="good">undone</Badge>
          ) : (
            !change.undoable && <Badge tone="bad">cannot be undone</Badge>
          )}
        </span>
      </a>
    </li>
  );
}

export function UndoAll({ actor, since: asked }: { actor: string; since?: string }): JSX.Element {
  const [since, setSince] = useState(asked ?? new Date(Date.now() - 3_600_000).toISOString());
  const [undone, setUndone] = useState<string[]>([]);
  const [spared, setSpared] = useState<string[]>([]);
  const loaded = useLoad(since, (signal) => loadInForce(actor, since, signal));
  const action = useAction();
  const left =
    loaded.value?.changes.filter(({ id, undoable }) => undoable && ![...undone, ...spared].includes(id)) ??
    [];
  const [first] = left;
  const undoAll = async (tell: Tell): Promise<void> => {
    for (const { id } of left) {
      const result = await act<{ undone?: string }>(
        "undo",
        { change_id: id, reason: "from the console" },
        tell,
      );
      if (!result.undone)
        throw new Refusal("conflict", "the app did not become ready that way, so this change stays");
      setUndone((ids) => [...ids, id]);
    }
  };
  const spare = (id: string): void => {
    setSpared([...spared, id]);
    action.clear();
  };
  return (
    <>
      <label class="inline">
        Since
        <input
          type="datetime-local"
          value={localTime(since).slice(0, 16)}
          disabled={action.isBusy}
          onChange={(event) => setSince(zonedTime(event.currentTarget.value) ?? since)}
        />
      </label>
      <Unreachable of={loaded.value} />
      <Show loaded={loaded} what="its changes">
        {({ changes }) =>
          changes.length ? (
            <ul class="list">
              {changes.map((change) => (
                <Row key={change.id} change={change} isUndone={undone.includes(change.id)} />
              ))}
            </ul>
          ) : (
            <p>None of its changes since then is in force.</p>
          )
        }
      </Show>
      <p class="hint">
        They are undone from the top, up to the first conflict. SQL and unrecorded commands are not among
        them.
      </p>
      {action.refusal && first && (
        <>
          <Refused refusal={action.refusal} />
          <Conflicts app={first.app} conflicts={action.refusal.conflicts} />
          <button onClick={() => spare(first.id)}>Leave that change in force</button>
        </>
      )}
      <Buttons
        action={action}
        confirm={left.length ? `Undo ${count(left.length, "change")}` : undefined}
        isHarmful
        onConfirm={() => action.run(undoAll)}
      />
    </>
  );
}

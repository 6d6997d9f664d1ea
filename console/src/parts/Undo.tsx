// Taking one change back, as the content of a dialog.
import type { JSX } from "preact";

import { act } from "../act";
import { useAction } from "../action";
import { read, type Conflict, type Refusal } from "../api";
import { useLoad } from "../load";
import { link } from "../router";
import type { Change, Ending } from "../types";
import { count } from "../words";
import { Advice } from "./Advice";
import { Buttons } from "./Dialog";
import { Ended } from "./Ended";
import { Differences } from "./Facts";
import { Refused, Show } from "./Notice";
import { Code, Text } from "./Text";

export function Conflicts({ app, conflicts }: { app: string; conflicts: Conflict[] }): JSX.Element {
  return (
    <ul class="conflicts">
      {conflicts.map(({ path, reason, change_id, key }) => (
        <li>
          <Code>{path}</Code> <Text>{reason}</Text>
          {change_id && (
            <>
              , by <a href={link(["apps", app, "changes"], { change: change_id })}>a later change</a> of{" "}
              <Text>{key ?? ""}</Text>
            </>
          )}
        </li>
      ))}
    </ul>
  );
}

function InTheWay({ change, refusal }: { change: Change; refusal?: Refusal }): JSX.Element {
  if (!refusal?.conflicts.length || refusal.advice !== "settle_conflict")
    return <Refused refusal={refusal} />;
  return (
    <div class="notice bad" role="alert">
      {count(refusal.conflicts.length, "path")} changed since. If you overwrite, all of these are replaced or
      removed, and a copy is kept:
      <Conflicts app={change.app} conflicts={refusal.conflicts} />
    </div>
  );
}

function Question({ change }: { change: Change }): JSX.Element {
  return change.differences ? (
    <>
      <p>
        This replaces the container of <Text>{change.app}</Text> with one that is set up as before the change.
      </p>
      <Differences of={change.differences.map((each) => ({ ...each, from: each.to, to: each.from }))} />
    </>
  ) : (
    <p>
      This puts {count(change.files, "path")} of <Text>{change.app}</Text> back as before the change, and
      removes what the change created. The app is not restarted. An undo can itself be undone.
    </p>
  );
}

export function Undo({ id }: { id: string }): JSX.Element {
  const loaded = useLoad(id, (signal) =>
    read<{ changes: [Change] }>("changes", { change_id: id, max_bytes: 1 }, signal),
  );
  const action = useAction<Ending>();
  const { result, refusal } = action;
  const change = loaded.value?.changes[0];
  const force =
    refusal?.advice === "settle_conflict" || (Boolean(change?.differences) && refusal?.code === "conflict");
  const confirm = force
    ? "Overwrite and restore"
    : change?.differences
      ? "Set it up as before"
      : `Restore ${count(change?.files ?? 0, "path")}`;
  // Someone else may have undone it meanwhile.
  const undo = (): void =>
    action.run((tell) =>
      act<Ending>("undo", { change_id: id, force, reason: "from the console" }, tell).finally(loaded.reload),
    );
  return (
    <>
      <Show loaded={loaded} what="the change">
        {({ changes: [change] }) =>
          result?.state ? (
            <Ended result={result} />
          ) : result || change.undone ? (
            <p class="notice good" role="status">
              <Advice>
                {result
                  ? `The change is undone. ${result.note ?? ""}`
                  : "This change has been undone already."}
              </Advice>
            </p>
          ) : (
            <>
              <Question change={change} />
              <InTheWay change={change} refusal={refusal} />
            </>
          )
        }
      </Show>
      <Buttons
        action={action}
        confirm={change && !change.undone && !result ? confirm : undefined}
        isHarmful
        onConfirm={undo}
      />
    </>
  );
}

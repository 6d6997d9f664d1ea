// A change of an app's setup: first its plan, and then how it went.
import type { JSX } from "preact";

import { act } from "../act";
import { useAction } from "../action";
import { useLoad } from "../load";
import type { Ending } from "../types";
import { sentence } from "../words";
import { Advice } from "./Advice";
import { Buttons } from "./Dialog";
import { Diff } from "./Diff";
import { Ended } from "./Ended";
import { Differences } from "./Facts";
import { Refused, Show } from "./Notice";
import { Block, Code } from "./Text";

function Patch({ of }: { of: Ending }): JSX.Element | null {
  if (!of.patch) return null;
  return of.patch.includes("\n@@ ") ? <Diff diff={of.patch} isRelative /> : <Block>{of.patch}</Block>;
}

function Unsaved({ of }: { of: Ending }): JSX.Element | null {
  return of.reason ? (
    <p class="notice warn">
      <Advice>{sentence(`It will not be saved, since ${of.reason}`)}</Advice>
    </p>
  ) : null;
}

function Plan({ plan }: { plan: Ending }): JSX.Element {
  if (!plan.differences?.length) return <p>It is set up that way already, so there is nothing to change.</p>;
  return (
    <>
      <Differences of={plan.differences} />
      {plan.note && (
        <p class="notice warn">
          <Advice>{plan.note}</Advice>
        </p>
      )}
      <Unsaved of={plan} />
      <Patch of={plan} />
      {Boolean(plan.left_behind?.length) && (
        <p class="notice warn">
          <span>
            These files are in the old container alone: <Code>{plan.left_behind?.join(" ") ?? ""}</Code>
          </span>
        </p>
      )}
      <p class="hint">
        The container is replaced. If the new one does not become ready, the old one comes back.
      </p>
    </>
  );
}

export function Configure({ edit, onApplied }: { edit: object; onApplied?: () => void }): JSX.Element {
  const planned = useLoad("plan", () => act<Ending>("configure_app", { ...edit, dry_run: true }));
  const action = useAction<Ending>();
  const { result } = action;
  const apply = (): void =>
    action.run(async (tell) => {
      const ending = await act<Ending>("configure_app", { ...edit, reason: "from the console" }, tell);
      if (!ending.rolled_back && ending.state) onApplied?.();
      return ending;
    });
  return (
    <>
      {!result ? (
        <Show loaded={planned} what="the plan">
          {(plan) => <Plan plan={plan} />}
        </Show>
      ) : (
        <>
          <Ended result={result} />
          {result.saved && <p>It is saved in the project's files.</p>}
          {!result.saved && !result.rolled_back && <Patch of={result} />}
        </>
      )}
      <Refused refusal={action.refusal} />
      <Buttons
        action={action}
        confirm={planned.value?.differences?.length && !result ? "Apply" : undefined}
        onConfirm={apply}
      />
    </>
  );
}

// What a row of the activity opens to.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { act } from "../../act";
import { ask } from "../../api";
import { isRunning, SHELL, verdict } from "../../calls";
import { Advice } from "../../parts/Advice";
import { ChangeView } from "../../parts/ChangeView";
import { Deed, Opens } from "../../parts/Dialog";
import { Facts } from "../../parts/Facts";
import { Replay } from "../../parts/Replay";
import { Block, Code, Text } from "../../parts/Text";
import { link } from "../../router";
import { may, session } from "../../session";
import type { Call } from "../../types";
import { duration, sentence } from "../../words";

// Colours would only stand between the words, and a terminal ends each line with a CR.
function plain(output: string): string {
  // eslint-disable-next-line no-control-regex
  return output.replace(/\x1b\[[0-9;]*m/g, "").replaceAll("\r\n", "\n");
}

function factsOf(call: Call): Record<string, string | undefined> {
  return {
    Result: verdict(call)[1],
    Signal: call.signal,
    Tool: call.tool,
    Place: call.in,
    From: call.peer && `${call.peer}, by ${call.via}`,
    Node: call.node,
    Took: call.duration_ms === undefined || isRunning(call) ? undefined : duration(call.duration_ms / 1000),
    "Decided by": call.decided_by,
    Call: call.id,
  };
}

function Stop({ call }: { call: Call }): JSX.Element {
  const stop = (): Promise<unknown> =>
    call.outcome === "started"
      ? ask(`activity/${call.id}/stop`, { body: {} })
      : act("job", { action: "kill", job_id: call.job_id });
  return (
    <Opens label="Stop…" look="danger" title="Stop this call?">
      <Deed confirm="Stop it now" isHarmful work={stop}>
        <p>
          This ends the call on <Text>{call.app ?? ""}</Text>, and kills its command with every process that
          it started. What it has changed so far stays, and can be undone.
        </p>
      </Deed>
    </Opens>
  );
}

function Withdraw({ call }: { call: Call }): JSX.Element {
  return (
    <Opens label="Withdraw…" title="Withdraw this request?">
      <Deed
        confirm="Withdraw it"
        work={() => ask("tools/sandbox_approval", { body: { approval_id: call.id, withdraw: true } })}
      >
        <p>It is taken from the approver's list, and nothing runs.</p>
      </Deed>
    </Opens>
  );
}

function Part({ title, text }: { title: string; text?: string }): JSX.Element | null {
  return text ? (
    <>
      <h2>{title}</h2>
      <Block>{text}</Block>
    </>
  ) : null;
}

function Remarks({ call }: { call: Call }): JSX.Element {
  const wasCutOff = call.job_id && call.outcome === "unauthorized";
  const remarks = [
    [
      "bad",
      wasCutOff
        ? "It was running when its key was revoked or expired, and was then killed."
        : call.error && sentence(call.error),
    ],
    ["bad", call.lost && "Its sandbox stopped before its end was seen."],
    [call.failed ? "bad" : "", !isRunning(call) && call.note],
    [
      "warn",
      call.unrecorded && `It may have changed files, which was not recorded, since ${call.unrecorded}.`,
    ],
  ] as const;
  return (
    <>
      {remarks.map(
        ([tone, words]) =>
          words && (
            <p class={`notice ${tone}`}>
              <Advice app={call.app}>{words}</Advice>
            </p>
          ),
      )}
    </>
  );
}

export function CallView({ call }: { call: Call }): JSX.Element {
  const [replays, setReplays] = useState(false);
  const hasRecording = call.terminal && (call.job_id || ["started", "interrupted"].includes(call.outcome));
  return (
    <div class="opened">
      {call.reason && (
        <blockquote>
          <Text>{call.reason}</Text>
        </blockquote>
      )}
      <Part title="Command" text={call.command === SHELL ? undefined : call.command} />
      <Part title="Input" text={call.input} />
      {call.path && !call.change && (
        <p>
          <Code>{call.path}</Code>
        </p>
      )}
      <Remarks call={call} />
      <Part
        title={call.command || call.tool === "sandbox_job" ? "Output" : "What the app logged"}
        text={call.terminal ? undefined : plain(call.output ?? "")}
      />
      {replays && <Replay id={call.id} />}
      {[call.change, call.later_change].map(
        (id, isLater) =>
          id && (
            <>
              <h2>{isLater ? "Change by what it left running" : "Change"}</h2>
              <ChangeView id={id} state={[call.undone, isRunning(call)]} />
            </>
          ),
      )}
      <div class="actions">
        {hasRecording && !replays && <button onClick={() => setReplays(true)}>Replay the terminal</button>}
        {call.outcome === "pending" && may("admin") && (
          <a class="button primary" href={link(["approvals", call.id])}>
            Review it
          </a>
        )}
        {call.outcome === "pending" && call.key === session.value.key?.name && <Withdraw call={call} />}
        {isRunning(call) && may("write") && <Stop call={call} />}
      </div>
      <Facts of={factsOf(call)} />
    </div>
  );
}

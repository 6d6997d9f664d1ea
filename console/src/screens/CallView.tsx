// What a row of the activity opens to.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { act, ask } from "../api";
import { ChangeView } from "../parts/ChangeView";
import { Danger } from "../parts/Danger";
import { Replay } from "../parts/Replay";
import { Block, Code, Text } from "../parts/Text";
import { link } from "../router";
import { may } from "../session";
import type { Call } from "../types";
import { duration, sentence } from "../words";

// Colours would only stand between the words, and a terminal ends each line with a CR.
function plain(output: string): string {
  // eslint-disable-next-line no-control-regex
  return output.replace(/\x1b\[[0-9;]*m/g, "").replaceAll("\r\n", "\n");
}

function Facts({ call }: { call: Call }): JSX.Element {
  const facts = {
    Tool: call.tool,
    Place: call.in,
    From: call.peer && `${call.peer}, by ${call.via}`,
    Node: call.node,
    Took: call.duration_ms === undefined ? undefined : duration(call.duration_ms / 1000),
    "Decided by": call.decided_by,
    Call: call.id,
  };
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <div>
              <dt>{name}</dt>
              <dd>
                <Text>{value}</Text>
              </dd>
            </div>
          ),
      )}
    </dl>
  );
}

function Stop({ call }: { call: Call }): JSX.Element {
  const [hasStopped, setStopped] = useState(false);
  const stop = async (): Promise<void> => {
    if (call.outcome === "started") await ask(`activity/${call.id}/stop`, { body: {} });
    else await act("job", { action: "kill", job_id: call.job_id });
    setStopped(true);
  };
  if (hasStopped)
    return (
      <span class="hint" role="status">
        It has been stopped.
      </span>
    );
  return (
    <Danger label="Stop…" question="Stop this call?" confirm="Stop it now" work={stop}>
      This ends the call on <Text>{call.app ?? ""}</Text>, and kills its command with every process that it
      started. What it has changed so far stays, and can be undone.
    </Danger>
  );
}

export function CallView({ call }: { call: Call }): JSX.Element {
  const [replays, setReplays] = useState(false);
  const hasRecording = call.terminal && (call.job_id || call.outcome === "started");
  return (
    <div class="opened">
      {call.reason && (
        <blockquote>
          <Text>{call.reason}</Text>
        </blockquote>
      )}
      {call.command && (
        <>
          <h2>Command</h2>
          <Block>{call.command}</Block>
        </>
      )}
      {call.path && !call.change && (
        <p>
          <Code>{call.path}</Code>
        </p>
      )}
      {call.error && (
        <p class="notice bad">
          <Text>{sentence(call.error)}</Text>
        </p>
      )}
      {call.output && !call.terminal && (
        <>
          <h2>Output</h2>
          <Block>{plain(call.output)}</Block>
        </>
      )}
      {replays && <Replay id={call.id} />}
      {call.change && (
        <>
          <h2>Change</h2>
          <ChangeView id={call.change} />
        </>
      )}
      <div class="actions">
        {hasRecording && !replays && <button onClick={() => setReplays(true)}>Replay the terminal</button>}
        {call.outcome === "pending" && may("admin") && (
          <a class="button primary" href={link(["approvals", call.id])}>
            Review it
          </a>
        )}
        {(call.outcome === "started" || call.left_running) && may("write") && <Stop call={call} />}
      </div>
      <Facts call={call} />
    </div>
  );
}

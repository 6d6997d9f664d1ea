// One call that waits for approval: all that it will do, and the decision.
import { Fragment, type JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { ask } from "../api";
import { useAction } from "../load";
import { Diff } from "../parts/Diff";
import { Badge, When } from "../parts/Marks";
import { Refused } from "../parts/Notice";
import { Block, Code, Text } from "../parts/Text";
import { link } from "../router";
import { session } from "../session";
import { useSteady } from "../steady";
import type { Approval } from "../types";
import { duration } from "../words";

const GRANTS = [900, 3600, 8 * 3600];
const BLOCKS: Record<string, string | undefined> = {
  command: "Command",
  env: "Variables",
  stdin: "Input",
  content: "New content",
  old_text: "Text to replace",
  new_text: "New text",
};
const MAY_BE_EMPTY = ["content", "new_text"];
// These say only how the answer is given, or are shown apart.
const LEFT_OUT = ["reason", "raw", "wait_seconds", "max_output_bytes", "rows", "columns"];

function wish({ tool, arguments: given = {} }: Approval): string {
  const wishes: Record<string, string | undefined> = {
    sandbox_exec_command: "run a command",
    stream: given.tty ? "open a terminal" : "run a command",
    sandbox_job: "send input to a job",
    sandbox_write_file: "write a file",
    sandbox_edit_file: "edit a file",
    copy_in: "copy files in",
    forward: "forward ports",
    sandbox_undo: "undo a change",
    sandbox_reset: "replace the sandbox, and kill its jobs",
    sandbox_control_app: `${String(given.action)} the app`,
    sandbox_configure_app: "change how the app is set up",
    sandbox_snapshot: `${String(given.action)} a snapshot`,
    sandbox_clone: `${String(given.action)} a clone`,
  };
  return wishes[tool] ?? `use ${tool}`;
}

function decoded(base64: string): string | undefined {
  try {
    const bytes = Uint8Array.from(atob(base64.replaceAll("-", "+").replaceAll("_", "/")), (byte) =>
      byte.charCodeAt(0),
    );
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

function Long({ name, given }: { name: string; given: Record<string, unknown> }): JSX.Element {
  const value = given[name];
  const isEncoded =
    given[name === "stdin" ? "stdin_encoding" : name === "content" ? "encoding" : ""] === "base64";
  const plain = isEncoded ? decoded(String(value)) : undefined;
  return (
    <>
      <h3>
        {BLOCKS[name] + (value === "" ? ": nothing" : plain === undefined ? "" : ", decoded from base64")}
      </h3>
      {(Array.isArray(value) ? value : [plain ?? value]).map((item) => (
        <Block>{String(item)}</Block>
      ))}
    </>
  );
}

// Any argument that is not known here is listed too, so that a newer tool can hide nothing.
function Whole({ approval }: { approval: Approval }): JSX.Element {
  const given = approval.arguments ?? {};
  const names = Object.keys(given).filter(
    (name) =>
      given[name] !== false &&
      (String(given[name]) !== "" || MAY_BE_EMPTY.includes(name)) &&
      !LEFT_OUT.includes(name),
  );
  const long = names.filter((name) => BLOCKS[name] && given[name] !== true);
  const isInDiff = (name: string): boolean =>
    Boolean(approval.diff?.includes("\n@@ ")) && !["command", "env"].includes(name);
  return (
    <>
      {long.map((name) => (
        <Fragment key={name}>{!isInDiff(name) && <Long name={name} given={given} />}</Fragment>
      ))}
      {approval.diff && <Diff diff={approval.diff} />}
      {given.irreversible === true && (
        <p class="notice warn">It may write what cannot be recorded, and that could not be undone.</p>
      )}
      {approval.live_input && (
        <p class="notice warn">
          Its input comes only once it runs, so it cannot be shown. Approving it allows any input.
        </p>
      )}
      <dl class="facts">
        {names
          .filter((name) => !long.includes(name))
          .map((name) => (
            <div>
              <dt>{name.replaceAll("_", " ")}</dt>
              <dd>
                <Code>{String(given[name])}</Code>
              </dd>
            </div>
          ))}
      </dl>
    </>
  );
}

function Decision({ approval, onDecided }: Props): JSX.Element {
  const [message, setMessage] = useState("");
  const [grant, setGrant] = useState(0);
  const box = useRef<HTMLDivElement>(null);
  const { isSteady, staysSteady } = useSteady(box);
  const { run, isBusy, refusal } = useAction();
  const decide = (decision: string, grant_seconds: number) => () => {
    const body = { decision, message, grant_seconds };
    if (staysSteady())
      run(async () =>
        onDecided((await ask<{ approval: Approval }>(`approvals/${approval.id}`, { body })).approval),
      );
  };
  if (approval.key === session.value.key?.name)
    return <p class="hint">This is your own request, so another admin key must decide.</p>;
  return (
    <div class="decision" ref={box}>
      <Refused refusal={refusal} />
      <label>
        Message for the agent
        <input
          value={message}
          maxLength={200}
          placeholder="Optional"
          onInput={(event) => setMessage(event.currentTarget.value)}
        />
      </label>
      <label>
        Approve
        <select value={grant} onChange={(event) => setGrant(Number(event.currentTarget.value))}>
          <option value={0}>this call only</option>
          {GRANTS.map((seconds) => (
            <option value={seconds}>all its calls here for {duration(seconds)}</option>
          ))}
        </select>
      </label>
      <button class="danger" disabled={isBusy || !isSteady} onClick={decide("deny", 0)}>
        Deny
      </button>
      <button class="primary" disabled={isBusy || !isSteady} onClick={decide("approve", grant)}>
        {grant ? `Approve for ${duration(grant)}` : "Approve and run"}
      </button>
    </div>
  );
}

interface Props {
  approval: Approval;
  onDecided: (approval: Approval) => void;
}

export function Request({ approval, onDecided }: Props): JSX.Element {
  const where = approval.arguments?.in;
  const isInside = where === "app" || where === "debugger";
  return (
    <article class="card request" aria-label={`Request ${approval.id}`}>
      <header>
        <h2>
          <Text>{approval.key}</Text> <span>wants to</span> {wish(approval)} <span>on</span>{" "}
          <Text>{approval.app}</Text>
        </h2>
        {approval.arguments?.irreversible === true && <Badge tone="bad">irreversible</Badge>}
        {isInside && <Badge tone="warn">{`in the ${where}`}</Badge>}
      </header>
      <p class="hint">
        Asked <When time={approval.time} /> on <Text>{approval.node}</Text>
        {approval.expires && (
          <>
            , and expires <When time={approval.expires} />
          </>
        )}
        .
      </p>
      {approval.reason ? (
        <blockquote>
          <Text>{approval.reason}</Text>
        </blockquote>
      ) : (
        <p class="hint">It gave no reason.</p>
      )}
      {approval.truncated ? (
        <div class="actions">
          <a class="button primary" href={link(["approvals", approval.id])}>
            It is large: read all of it
          </a>
        </div>
      ) : (
        <>
          <Whole approval={approval} />
          <Decision approval={approval} onDecided={onDecided} />
        </>
      )}
    </article>
  );
}

// One call that waits for approval: all that it will do, and the decision.
import { Fragment, type JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { useAction } from "../../action";
import { ask } from "../../api";
import { useInView } from "../../inview";
import { useLoad } from "../../load";
import { Advice } from "../../parts/Advice";
import { Diff } from "../../parts/Diff";
import { Badge, When } from "../../parts/Marks";
import { Refused } from "../../parts/Notice";
import { Block, Code, Text } from "../../parts/Text";
import { link } from "../../router";
import { session } from "../../session";
import { useSteady } from "../../steady";
import type { Approval } from "../../types";
import { duration, sentence } from "../../words";
import { NamedCopy } from "./NamedCopy";
import { wish } from "./wish";

const LONGEST_MESSAGE = 600; // in bytes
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
      {["snapshot", "clone"].map(
        (kind) =>
          Boolean(given[`${kind}_id`]) && (
            <NamedCopy approval={approval} kind={kind} copyId={given[`${kind}_id`]} />
          ),
      )}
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
  const excess = new TextEncoder().encode(message).length - LONGEST_MESSAGE;
  const isLive = isSteady && !isBusy && excess <= 0;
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
        Message for the agent{excess > 0 && `, which is ${excess} too long`}
        <input
          value={message}
          aria-invalid={excess > 0}
          placeholder="Optional"
          onInput={(event) => setMessage(event.currentTarget.value)}
        />
      </label>
      {!approval.truncated && (
        <label>
          Approve
          <select value={grant} onChange={(event) => setGrant(Number(event.currentTarget.value))}>
            <option value={0}>this call only</option>
            {GRANTS.map((seconds) => (
              <option value={seconds}>all its calls here for {duration(seconds)}</option>
            ))}
          </select>
        </label>
      )}
      <button class="danger" disabled={!isLive} onClick={decide("deny", 0)}>
        Deny
      </button>
      {approval.truncated ? (
        <a class="button primary" href={link(["approvals", approval.id])}>
          It is large: read all of it
        </a>
      ) : (
        <button class="primary" disabled={!isLive} onClick={decide("approve", grant)}>
          {grant ? `Approve for ${duration(grant)}` : "Approve and run"}
        </button>
      )}
    </div>
  );
}

interface Props {
  approval: Approval;
  onDecided: (approval: Approval) => void;
}

function placeOf({
  tool,
  in: where = "sandbox",
  visible_to_app,
  arguments: given,
}: Approval): [badge: string, meaning?: string] | undefined {
  if (visible_to_app === false) return ["only in the sandbox", "The app will not see this file."];
  if (where !== "sandbox") return [`in the ${where}`];
  if (!["sandbox_exec_command", "stream"].includes(tool)) return undefined;
  return [
    given?.rescue ? "in the rescue container" : "in the sandbox",
    "It reaches the app's volumes and ports, but not its other files or its processes.",
  ];
}

// Each look repeats the call's preview, so only the cards in view ask.
function Obstacle({
  approval: { id, app, tool },
  isInView,
}: {
  approval: Approval;
  isInView: boolean;
}): JSX.Element | null {
  const last = useRef<string>();
  const { value } = useLoad(
    id,
    async (signal) =>
      isInView
        ? (last.current = (await ask<{ obstacle?: string }>(`approvals/${id}/outlook`, { signal })).obstacle)
        : last.current,
    !isInView ? 0 : tool === "sandbox_undo" ? 30 : 3,
  );
  return value ? (
    <p class="notice warn" role="status">
      <Advice app={app}>{sentence(`If you approve it now, it will fail: ${value}`)}</Advice>
    </p>
  ) : null;
}

export function Request({ approval, onDecided }: Props): JSX.Element {
  const card = useRef<HTMLElement>(null);
  const isInView = useInView(card);
  const [place, meaning] = placeOf(approval) ?? [];
  return (
    <article ref={card} class="card request" aria-label={`Request ${approval.id}`}>
      <header>
        <h2>
          <Text>{approval.key}</Text> <span>wants to</span> {wish(approval)} <span>on</span>{" "}
          <Text>{approval.app}</Text>
        </h2>
        {approval.arguments?.irreversible === true && <Badge tone="bad">irreversible</Badge>}
        {place && <Badge tone={meaning ? "quiet" : "warn"}>{place}</Badge>}
      </header>
      <p class="hint">
        Asked <When time={approval.time} /> on <Text>{approval.node}</Text>
        {approval.expires && (
          <>
            , and expires <When time={approval.expires} />
          </>
        )}
        . {meaning}
      </p>
      {approval.reason ? (
        <blockquote>
          <Text>{approval.reason}</Text>
        </blockquote>
      ) : (
        <p class="hint">It gave no reason.</p>
      )}
      {approval.truncated ? (
        <Block>{`${(approval.path ?? approval.command ?? "").slice(0, 300)}${approval.path ? "" : " …"}`}</Block>
      ) : (
        <Whole approval={approval} />
      )}
      <Obstacle approval={approval} isInView={isInView} />
      <Decision approval={approval} onDecided={onDecided} />
    </article>
  );
}

import type { JSX } from "preact";

import { useEffect } from "preact/hooks";

import { useAction } from "../../action";
import { read } from "../../api";
import { toneOf } from "../../apps";
import { onRefresh, useLoad } from "../../load";
import { Advice } from "../../parts/Advice";
import { Configure } from "../../parts/Configure";
import { Control } from "../../parts/Control";
import { Opens } from "../../parts/Dialog";
import { Badge } from "../../parts/Marks";
import { Empty, Refused, Show } from "../../parts/Notice";
import { Block, Text } from "../../parts/Text";
import { Undo } from "../../parts/Undo";
import { link } from "../../router";
import type { Diagnosis, Finding } from "../../types";
import { capital, sentence, spaced } from "../../words";
import { Probe } from "./Probe";
import type { TabProps } from "./tab";

function Fix({ fix: { tool, arguments: given } }: Required<Pick<Finding, "fix">>): JSX.Element {
  const { app, action, network, change_id, revision } = given as Record<string, string | undefined>;
  const limit = spaced(Object.keys(given).find((name) => name !== "app") ?? "");
  const [words, content] =
    tool === "sandbox_undo" && change_id
      ? ["Undo that change", <Undo id={change_id} />]
      : tool === "sandbox_control_app" && app && action
        ? [`${capital(action)} ${app}`, <Control app={app} action={action} network={network} />]
        : [
            revision ? `Roll ${app} back` : given.networks ? "Join that network" : `Raise its ${limit}`,
            <Configure edit={given} />,
          ];
  return (
    <Opens label={`${words}…`} look="primary" title={`${words}?`} isWide={tool === "sandbox_configure_app"}>
      {content}
    </Opens>
  );
}

function Item({ finding, isOwn }: { finding: Finding; isOwn: boolean }): JSX.Element {
  const { app, kind, evidence, next, caused_by, fix } = finding;
  const [first = "", ...rest] = evidence.split("\n");
  return (
    <li class="finding">
      <span class="marks">
        <Badge tone={caused_by ? "quiet" : toneOf(finding)}>{spaced(kind)}</Badge>
        {!isOwn && (
          <span class="hint">
            in{" "}
            <a href={link(["apps", app])}>
              <Text>{app}</Text>
            </a>
          </span>
        )}
      </span>
      <p>
        <Text>{first.endsWith(":") ? first : sentence(first)}</Text>
      </p>
      {rest.length > 0 && <Block>{rest.join("\n")}</Block>}
      <p class="hint">
        <Advice app={isOwn ? undefined : app}>
          {caused_by ? `This follows from ${spaced(caused_by.kind)} in ${caused_by.app}.` : next}
        </Advice>
      </p>
      {fix && (
        <div class="actions">
          <Fix fix={fix} />
        </div>
      )}
    </li>
  );
}

export function Findings(props: TabProps): JSX.Element {
  const { app } = props;
  const loaded = useLoad(app, (signal) => read<Diagnosis>("diagnose", { app, passive: true }, signal), 10);
  // Only a person's own click sends the app a request that its owner has not named.
  const asked = useAction<Diagnosis>();
  const askApp = (): void => asked.run(() => read<Diagnosis>("diagnose", { app }).finally(loaded.reload));
  const answers = asked.result?.findings.filter(({ kind }) => kind === "request_failed") ?? [];
  useEffect(() => onRefresh(asked.clear), []);
  return (
    <>
      <Show loaded={loaded} what="a diagnosis">
        {({ findings, verdict }) => {
          const all = findings.some(({ kind }) => kind === "request_failed")
            ? findings
            : [...findings, ...answers];
          return all.length ? (
            <ul class="list">
              {all.map((finding) => (
                <Item finding={finding} isOwn={finding.app === app.split("@")[0]} />
              ))}
            </ul>
          ) : (
            <Empty title={verdict === "ok" ? "Nothing wrong was found" : "Nothing wrong was found so far"}>
              {verdict === "ok"
                ? "Its exits, limits, ports, neighbours, mounts and logs were checked."
                : "It is still starting, or not all could be checked."}
            </Empty>
          );
        }}
      </Show>
      <Refused refusal={asked.refusal} />
      <div class="actions">
        <button disabled={asked.isBusy} onClick={askApp}>
          {asked.isBusy ? "Checking…" : "Check again"}
        </button>
        <span class="hint">This also asks each of its web ports for a page.</span>
      </div>
      <Probe {...props} />
    </>
  );
}

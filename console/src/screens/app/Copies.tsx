// An app's snapshots and clones.
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { act } from "../../act";
import { read } from "../../api";
import { useLoad } from "../../load";
import { Deed, Opens } from "../../parts/Dialog";
import { Clock, When } from "../../parts/Marks";
import { NeedsKey, Show } from "../../parts/Notice";
import { Restore } from "../../parts/Restore";
import { Text } from "../../parts/Text";
import { link } from "../../router";
import { may } from "../../session";
import type { Clone, Snapshot } from "../../types";
import { occasion, size } from "../../words";
import type { TabProps } from "./tab";

const KINDS = {
  snapshot: {
    title: "Snapshots",
    verb: "Take a snapshot",
    what: "A snapshot copies the mounts that the app can write, and pauses it for a moment. It is how SQL is undone.",
  },
  clone: {
    title: "Clones",
    verb: "Start a clone",
    what: "A clone is a copy with its data, on a network that leads nowhere. Try a risky step there first. It goes after an hour.",
  },
};

type Kind = keyof typeof KINDS;

function Create({ kind, app, project }: { kind: Kind; app: string; project?: string }): JSX.Element {
  const [isWhole, setWhole] = useState(Boolean(project));
  const [skip, setSkip] = useState("");
  const body = {
    ...(isWhole ? { project } : { app }),
    action: "create",
    skip: skip.split(/[\s,]+/).filter(Boolean),
    reason: "from the console",
  };
  return (
    <Deed confirm={KINDS[kind].verb} work={(tell) => act(kind, body, tell)}>
      <p>{KINDS[kind].what}</p>
      {project && (
        <label class="inline">
          <input type="checkbox" checked={isWhole} onChange={() => setWhole(!isWhole)} />
          <Text>{`All of the project ${project}`}</Text>
        </label>
      )}
      <label>
        Mounts to leave out
        <input
          placeholder="Optional, such as /cache"
          value={skip}
          onInput={(event) => setSkip(event.currentTarget.value)}
        />
      </label>
    </Deed>
  );
}

function Row({ kind, copy }: { kind: Kind; copy: Snapshot | Clone }): JSX.Element {
  const isSnapshot = "snapshot_id" in copy;
  const id = isSnapshot ? copy.snapshot_id : copy.clone_id;
  return (
    <li class="row copy-row">
      <Clock time={copy.time} />
      <span class="name">
        <span class="marks">
          {isSnapshot ? (
            <Text>{copy.apps.join(", ")}</Text>
          ) : (
            Object.values(copy.apps).map((name) => (
              <a href={link(["apps", name])}>
                <Text>{name}</Text>
              </a>
            ))
          )}
        </span>
        <span class="hint">
          <Text>{`${size(copy.size_bytes)}, by ${copy.key}${occasion(copy.before)}`}</Text>; it goes{" "}
          <When time={copy.expires} />
        </span>
      </span>
      <span class="marks">
        {isSnapshot && <Restore label="Restore…" snapshot={copy} />}
        <Opens label="Remove…" look="danger" title={`Remove this ${kind}?`}>
          <Deed
            confirm="Remove it"
            isHarmful
            work={(tell) =>
              act(kind, { action: "remove", [`${kind}_id`]: id, reason: "from the console" }, tell)
            }
          >
            <p>Its data goes for good. The real app is not touched.</p>
          </Deed>
        </Opens>
      </span>
    </li>
  );
}

function List({ kind, app, inspected }: TabProps & { kind: Kind }): JSX.Element {
  const { title, verb, what } = KINDS[kind];
  const loaded = useLoad(
    app,
    async (signal) =>
      (await read<Record<string, (Snapshot | Clone)[]>>(kind, { app, action: "list" }, signal))[`${kind}s`] ??
      [],
    10,
  );
  return (
    <section>
      <div class="project">
        <h2>{title}</h2>
        {inspected && (
          <Opens label={`${verb}…`} look="aside" title={`${verb}?`}>
            <Create kind={kind} app={app} project={inspected.compose?.project} />
          </Opens>
        )}
      </div>
      <Show loaded={loaded} what={`the ${kind}s`}>
        {(copies) =>
          copies.length ? (
            <ul class="list">
              {copies.map((copy) => (
                <Row key={copy.time} kind={kind} copy={copy} />
              ))}
            </ul>
          ) : (
            <p class="hint">There is none. {what}</p>
          )
        }
      </Show>
    </section>
  );
}

export function Copies(props: TabProps): JSX.Element {
  if (!may("operate")) return <NeedsKey scope="operate" to="see snapshots and clones" />;
  return (
    <>
      <List {...props} kind="snapshot" />
      <List {...props} kind="clone" />
    </>
  );
}

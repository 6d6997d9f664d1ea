import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { ask } from "../../api";
import { refreshAll, useLoad } from "../../load";
import { Deed, Opens } from "../../parts/Dialog";
import { Badge, When } from "../../parts/Marks";
import { Empty, NeedsKey, Show, Unreachable } from "../../parts/Notice";
import { Code, Text } from "../../parts/Text";
import { link } from "../../router";
import { may, session } from "../../session";
import type { Key, Partly } from "../../types";
import { Connect } from "./Connect";
import { NewKey } from "./NewKey";

function Row({ it, revoke }: { it: Key; revoke: () => Promise<void> }): JSX.Element {
  const isOwn = it.name === session.value.key?.name;
  return (
    <li class="row key-row">
      <span class="name">
        <strong>
          <a href={link(["activity"], { key: it.name })}>
            <Text>{it.name}</Text>
          </a>
          {isOwn && " (you)"}
        </strong>
        <span class="hint">
          {it.apps.includes("*") ? "All apps" : it.apps.length ? <Code>{it.apps.join(", ")}</Code> : "No app"}
        </span>
      </span>
      <span class="marks">
        <Badge tone={it.scope === "read" ? "quiet" : "busy"}>{it.scope}</Badge>
        {it.approval && <Badge tone="good">asks first</Badge>}
      </span>
      <span class="hint">
        {it.last_used ? (
          <>
            Last call <When time={it.last_used} />
          </>
        ) : (
          "No recent call"
        )}
        {it.expires && (
          <>
            ; {Date.parse(it.expires) < Date.now() ? "expired" : "expires"} <When time={it.expires} />
          </>
        )}
      </span>
      {it.source === "file" ? (
        <span class="end">
          <Opens label="Revoke…" look="danger" title={`Revoke ${it.name}?`}>
            <Deed confirm="Revoke the key" isHarmful work={revoke}>
              <p>
                The key stops working at once and for good. Its open calls end, its commands and background
                jobs are killed, and its requests for approval are cancelled.{" "}
                {isOwn && "It is your own, so you will be signed out."}
              </p>
            </Deed>
          </Opens>
        </span>
      ) : (
        <span class="end hint">From a variable</span>
      )}
    </li>
  );
}

function List(): JSX.Element {
  const loaded = useLoad("keys", (signal) => ask<{ keys: Key[] } & Partly>("keys", { signal }), 10);
  const [missed, setMissed] = useState<string>();
  const revoke = async (name: string): Promise<void> => {
    const { unreachable } = await ask<Partly>(`keys/${encodeURIComponent(name)}`, { method: "DELETE" });
    setMissed(
      unreachable &&
        `${name} still works on ${unreachable.map(({ node }) => node).join(", ")}. Revoke it there with sidebox key revoke.`,
    );
    refreshAll();
  };
  return (
    <Show loaded={loaded} what="the keys">
      {(answer) => (
        <>
          <Unreachable of={answer} />
          {missed && (
            <p class="notice bad" role="alert">
              <Text>{missed}</Text>
            </p>
          )}
          <ul class="list">
            {answer.keys.map((key) => (
              <Row key={key.name} it={key} revoke={() => revoke(key.name)} />
            ))}
          </ul>
        </>
      )}
    </Show>
  );
}

export function Keys(): JSX.Element {
  const own = session.value.key;
  return (
    <>
      <div class="heading">
        <h1>Keys</h1>
        {may("admin") && !own?.approval && (
          <Opens label="Make a key…" look="primary aside" title="Make a key" isWide>
            <NewKey />
          </Opens>
        )}
      </div>
      {!may("admin") ? (
        <NeedsKey scope="admin" to="list keys" />
      ) : own?.apps.includes("*") ? (
        <List />
      ) : (
        <Empty title="This key is an admin for some apps">
          It can make keys for <Code>{own?.apps.join(", ") ?? ""}</Code>. Only an admin for all apps lists and
          revokes keys.
        </Empty>
      )}
      <section>
        <h2>Connect an agent</h2>
        <Connect />
      </section>
    </>
  );
}

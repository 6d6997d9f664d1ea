import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { ask } from "../api";
import { useLoad } from "../load";
import { Danger } from "../parts/Danger";
import { Badge, When } from "../parts/Marks";
import { NeedsKey, Show, Unreachable } from "../parts/Notice";
import { Code, Text } from "../parts/Text";
import { link, type Place } from "../router";
import { may, session } from "../session";
import type { Key, Partly } from "../types";
import { Connect } from "./Connect";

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
          <Danger label="Revoke…" question={`Revoke ${it.name}?`} confirm="Revoke the key" work={revoke}>
            The key stops working at once and for good. Its open calls end, their commands are killed, and its
            requests for approval are cancelled. Its background jobs go on.{" "}
            {isOwn && "It is your own, so you will be signed out."}
          </Danger>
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
    loaded.reload();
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

export function Keys({ place }: { place: Place }): JSX.Element {
  return (
    <>
      <div class="heading">
        <h1>Keys</h1>
      </div>
      {may("admin") && session.value.key?.apps.includes("*") ? (
        <List />
      ) : (
        <NeedsKey scope="admin" to="list keys" />
      )}
      <Connect client={place.parameters.client} />
    </>
  );
}

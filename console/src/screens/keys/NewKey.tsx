// Makes a key, as the content of a dialog. Its secret is shown this once.
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { useAction } from "../../action";
import { ask } from "../../api";
import { refreshAll } from "../../load";
import { Copyable } from "../../parts/Copyable";
import { Buttons } from "../../parts/Dialog";
import { Refused } from "../../parts/Notice";
import { Text } from "../../parts/Text";
import { session } from "../../session";
import type { Partly, Scope } from "../../types";
import { Connect } from "./Connect";

const SCOPES: Record<Scope, string> = {
  read: "look at logs, files and findings",
  write: "also run commands beside an app, and edit its volumes",
  operate: "also work inside it, restart it, and copy its data",
  deploy: "also change its image, variables and limits",
  admin: "also approve calls, and make keys",
};

const LIFETIMES = {
  "1d": "After a day",
  "7d": "After a week",
  "30d": "After 30 days",
  "365d": "After a year",
};

type Made = { key: string; warnings: string[] } & Partly;

function Secret({ made: { key, warnings, unreachable = [] } }: { made: Made }): JSX.Element {
  return (
    <>
      <p>This is the key. It is shown only now.</p>
      <Copyable what="the key">{key}</Copyable>
      {[
        ...warnings,
        ...unreachable.map(({ node, error }) => `It does not work on node ${node}: ${error}.`),
      ].map((words) => (
        <p class="notice warn">
          <Text>{words}</Text>
        </p>
      ))}
      <Connect secret={key} />
    </>
  );
}

function Fields(): JSX.Element {
  const own = session.value.key;
  const [scope, setScope] = useState("operate");
  return (
    <div class="form">
      <label class="half">
        Name
        <input name="name" required placeholder="agent" autocapitalize="off" autofocus />
      </label>
      <label class="half">
        Apps, by the names of their containers
        <input
          name="apps"
          required
          placeholder={own?.apps.includes("*") ? "shop-*, or * for all" : own?.apps.join(", ")}
          autocapitalize="off"
        />
      </label>
      <label class="long">
        It may
        <select name="scope" value={scope} onChange={(event) => setScope(event.currentTarget.value)}>
          {Object.entries(SCOPES).map(([name, words]) => (
            <option value={name}>{`${name}: ${words}`}</option>
          ))}
        </select>
      </label>
      <label class="half">
        It expires
        <select name="expires">
          <option value="">{own?.expires ? "When yours does" : "Never"}</option>
          {Object.entries(LIFETIMES).map(([value, words]) => (
            <option value={value}>{words}</option>
          ))}
        </select>
      </label>
      {scope !== "read" && (
        <label key={scope === "admin"} class="inline half">
          <input type="checkbox" name="approval" defaultChecked={scope !== "admin"} /> It asks before it
          changes anything
        </label>
      )}
    </div>
  );
}

export function NewKey(): JSX.Element {
  const action = useAction<Made>();
  const submit = (event: JSX.TargetedSubmitEvent<HTMLFormElement>): void => {
    const {
      name = "",
      apps,
      scope,
      expires,
      approval,
    } = Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>;
    const body = {
      name: name.trim(),
      apps: [apps],
      scope,
      expires: expires || undefined,
      approval: Boolean(approval),
    };
    event.preventDefault();
    action.run(() => ask<Made>("keys", { body }).finally(refreshAll));
  };
  return (
    <form onSubmit={submit}>
      {action.result ? <Secret made={action.result} /> : <Fields />}
      <Refused refusal={action.refusal} />
      <Buttons action={action} confirm={action.result ? undefined : "Make the key"} />
    </form>
  );
}

// How an app is set up.
import type { ComponentChildren, JSX } from "preact";

import { Control } from "../../parts/Control";
import { Opens } from "../../parts/Dialog";
import { Loading } from "../../parts/Notice";
import { Code } from "../../parts/Text";
import { link } from "../../router";
import { may } from "../../session";
import type { Inspected } from "../../types";
import { size } from "../../words";
import { SettingsForm } from "./SettingsForm";
import type { TabProps } from "./tab";

type Pair = [name: string, value: string | undefined, more?: ComponentChildren];

function Group({ title, pairs }: { title: string; pairs: Pair[] }): JSX.Element | null {
  const known = pairs.filter(([, value]) => value !== undefined);
  return known.length ? (
    <section>
      <h2>{title}</h2>
      <ul class="list">
        {known.map(([name, value = "", more]) => (
          <li class="row pair-row">
            <span class="hint">
              <Code>{name}</Code>
            </span>
            <Code>{value}</Code>
            {more}
          </li>
        ))}
      </ul>
    </section>
  ) : null;
}

function general({ health, compose, resources, memory_limit_bytes, ...app }: Inspected): Pair[] {
  const check = health?.checks.at(-1);
  return [
    ["image", app.image],
    ["command", app.command],
    ["user", app.user],
    ["restart", app.restart_policy],
    ["memory", memory_limit_bytes ? size(memory_limit_bytes) : "no limit"],
    ["cpus", resources?.cpu?.limit?.toString()],
    ["pids", resources?.pids?.limit?.toString()],
    ["open files", resources?.descriptors?.limit?.toString()],
    ["health check", health?.command],
    ["its last result", check && `exit ${check.exit_code} ${check.output}`.trim()],
    ["compose", compose && [`${compose.project}/${compose.service}`, ...(compose.files ?? [])].join(" in ")],
  ];
}

function ports({ ports, listeners = [] }: Inspected): Pair[] {
  const own = listeners.filter(({ owner, address }) => owner === "app" && address !== "127.0.0.11");
  return [
    ...ports.map(({ port, protocol, published }): Pair => [
      `${port}/${protocol}`,
      published.length ? `published at ${published.join(", ")}` : "not published",
    ]),
    ...own.map(({ port, protocol, address }): Pair => [`${port}/${protocol}`, `listens on ${address}`]),
  ];
}

export function Settings({ app, place, inspected }: TabProps): JSX.Element {
  if (!inspected) return <Loading what="the settings" />;
  if (place.parameters.edit) return <SettingsForm app={app} inspected={inspected} back={link(place.path)} />;
  const { mounts, networks, env } = inspected;
  const leave = (network: string): ComponentChildren =>
    may("operate") &&
    networks.length > 1 && (
      <Opens label="Disconnect…" title={`Disconnect it from ${network}?`}>
        <Control app={app} action="disconnect" network={network} />
      </Opens>
    );
  return (
    <>
      <div class="actions">
        {may(app.includes(".clone-") ? "operate" : "deploy") ? (
          <a class="button primary" href={link(place.path, { edit: "1" })}>
            Change the settings
          </a>
        ) : (
          <span class="hint">To change these takes a deploy key.</span>
        )}
      </div>
      <Group title="Container" pairs={general(inspected)} />
      <Group title="Ports" pairs={ports(inspected)} />
      <Group
        title="Mounts"
        pairs={mounts.map(({ path, type, source = "", read_only }) => [
          path,
          `${type} ${source}${read_only ? ", read-only" : ""}`,
          <a href={link(["apps", app, "files"], { path })}>Browse</a>,
        ])}
      />
      <Group
        title="Networks"
        pairs={networks.map(({ name, address = "" }) => [name, address, leave(name)])}
      />
      <Group
        title="Variables"
        pairs={env.map((variable) => [variable.replace(/=.*/s, ""), variable.replace(/^[^=]*=?/, "")])}
      />
    </>
  );
}

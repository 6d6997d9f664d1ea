// Every app, by project, with the broken ones first.
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";

import { ask, read } from "../api";
import { condition, toneOf, uptime, useOverview } from "../apps";
import { useInView } from "../inview";
import { useLoad } from "../load";
import { Badge, Meter } from "../parts/Marks";
import { Empty, Show, Unreachable } from "../parts/Notice";
import { Text } from "../parts/Text";
import { link, type Place } from "../router";
import type { App, Diagnosis, Finding, Usage, Use } from "../types";
import { count, percent, size, spaced } from "../words";

interface Project {
  name: string; // "" for the apps that have none
  apps: App[];
  isBroken: boolean;
  verdict?: Diagnosis["projects"][number];
}

function Meters({ id }: { id: string }): JSX.Element {
  const last = useRef<Usage>();
  const { value } = useLoad(
    id,
    async (signal) => {
      const [before, now] = [last.current, await ask<Usage>(`overview/${id}`, { signal })];
      const seconds = before && (Date.parse(now.time) - Date.parse(before.time)) / 1000;
      const cpu: Use | undefined =
        before && seconds
          ? { used: Math.max(now.cpu.seconds - before.cpu.seconds, 0) / seconds, limit: now.cpu.limit }
          : undefined;
      last.current = now;
      return { ...now, cpu };
    },
    3,
  );
  return (
    <>
      <Meter label="CPU" use={value?.cpu} format={percent} />
      <Meter label="Memory" use={value?.memory} format={size} />
      <Meter label="Processes" use={value?.pids} />
    </>
  );
}

// Only the rows in view ask the Engine for their figures.
function Row({ app, showsNode, finding }: { app: App; showsNode: boolean; finding?: Finding }): JSX.Element {
  const row = useRef<HTMLLIElement>(null);
  const isInView = useInView(row);
  const [tone, state] = finding ? [toneOf(finding), spaced(finding.kind)] : condition(app);
  return (
    <li ref={row}>
      <a class="row app-row" href={link(["apps", showsNode ? `${app.app}@${app.node}` : app.app])}>
        <span class="name">
          <strong>
            <Text>{app.app}</Text>
          </strong>
          <span class="hint">
            <Text>{uptime(app) + (showsNode ? `, on ${app.node}` : "")}</Text>
          </span>
        </span>
        <span class="marks">
          <Badge tone={tone}>{state}</Badge>
          {app.working?.map((key) => (
            <Badge tone="busy">{`${key} is working`}</Badge>
          ))}
        </span>
        <span class="meters">{isInView && app.state === "running" && <Meters id={app.id} />}</span>
        {finding && !app.project && (
          <span class="cause">
            <Text>{finding.evidence.split("\n")[0] ?? ""}</Text>
          </span>
        )}
      </a>
    </li>
  );
}

function Verdict({ project: { isBroken, verdict } }: { project: Project }): JSX.Element | null {
  if (!isBroken)
    return verdict ? (
      <Badge tone={verdict.verdict === "ok" ? "good" : "quiet"}>
        {verdict.verdict === "ok" ? "ok" : "not fully checked"}
      </Badge>
    ) : null;
  return (
    <>
      <Badge tone="bad">broken</Badge>
      <span class="cause">
        <Text>{verdict?.cause?.replace(/: \w+\. /, ": ") ?? ""}</Text>
      </span>
    </>
  );
}

function findingOf(app: App, diagnosis?: Diagnosis): Finding | undefined {
  return diagnosis?.findings.find((finding) => finding.app === app.app);
}

function isTroubled(app: App, diagnosis?: Diagnosis): boolean {
  return Boolean(findingOf(app, diagnosis)) || condition(app)[0] === "bad";
}

function group(apps: App[], diagnosis?: Diagnosis): Project[] {
  const order = (a: App, b: App): number =>
    +isTroubled(b, diagnosis) - +isTroubled(a, diagnosis) ||
    a.app.localeCompare(b.app, undefined, { numeric: true });
  return [...new Set(apps.map((app) => app.project ?? ""))]
    .map((name) => {
      const own = apps.filter((app) => (app.project ?? "") === name).sort(order);
      const verdict = diagnosis?.projects.find(({ project }) => project === name);
      const isBroken = verdict?.verdict === "broken" || own.some((app) => isTroubled(app, diagnosis));
      return { name, apps: own, isBroken, verdict };
    })
    .sort((a, b) => +b.isBroken - +a.isBroken || +!a.name - +!b.name || a.name.localeCompare(b.name));
}

function Projects({ apps, diagnosis }: { apps: App[]; diagnosis?: Diagnosis }): JSX.Element {
  const showsNode = apps.some((app) => app.node !== apps[0]?.node);
  return (
    <>
      {group(apps, diagnosis).map((project) => (
        <section key={project.name}>
          <div class="project">
            <h2>{project.name ? <Text>{project.name}</Text> : "No project"}</h2>
            {project.name && <Verdict project={project} />}
            {project.name && (
              <a class="aside" href={link(["history"], { project: project.name })}>
                History
              </a>
            )}
          </div>
          <ul class="list">
            {project.apps.map((app) => (
              <Row key={app.id} app={app} showsNode={showsNode} finding={findingOf(app, diagnosis)} />
            ))}
          </ul>
        </section>
      ))}
    </>
  );
}

// It takes a large host seconds, so there it is repeated less often. A change of state brings it on.
function useDiagnosis(apps: App[]): Diagnosis | undefined {
  const every = Math.max(1, Math.ceil(apps.length / 20)) * 10;
  const isUnderWay = useRef(false);
  const { value, reload } = useLoad(
    apps.length ? "diagnosis" : "", // only once the list is there, which it would hold up
    async (signal) => {
      if (!apps.length) return undefined;
      isUnderWay.current = true;
      return read<Diagnosis>("diagnose", { passive: true }, signal).finally(
        () => (isUnderWay.current = signal.aborted),
      );
    },
    every,
  );
  const states = apps.map((app) => `${app.id} ${app.state} ${app.health}`).join();
  const before = useRef("");
  useEffect(() => {
    const isNews = Boolean(before.current);
    before.current = states;
    const timer = setTimeout(() => isNews && !isUnderWay.current && reload(), apps.length * 100);
    return () => clearTimeout(timer);
  }, [states]);
  return value;
}

export function Apps({ place }: { place: Place }): JSX.Element {
  const loaded = useOverview(3);
  const all = loaded.value?.apps ?? [];
  const diagnosis = useDiagnosis(all);
  const wanted = place.parameters.find ?? "";
  const shown = all.filter((app) =>
    `${app.app} ${app.project ?? ""}`.toLowerCase().includes(wanted.trim().toLowerCase()),
  );
  const troubled = all.filter((app) => isTroubled(app, diagnosis)).length;
  return (
    <>
      <div class="heading">
        <h1>Apps</h1>
        {all.length > 0 && (
          <span class="hint">
            {count(all.length, "app") +
              (troubled ? `, ${troubled} in trouble` : "") +
              (diagnosis ? "" : "; checking…")}
          </span>
        )}
        <input
          type="search"
          aria-label="Find an app"
          placeholder="Find an app"
          value={wanted}
          onInput={(event) => location.replace(link(["apps"], { find: event.currentTarget.value }))}
        />
      </div>
      <Unreachable of={loaded.value} />
      <Show loaded={loaded} what="the apps">
        {() =>
          shown.length ? (
            <Projects apps={shown} diagnosis={diagnosis} />
          ) : all.length ? (
            <Empty title="No app has that name">Try a shorter part of it.</Empty>
          ) : (
            <Empty title="No apps yet">
              Give a container the label <code>sandbox.enabled=true</code>, and it appears here if your key
              reaches it.
            </Empty>
          )
        }
      </Show>
    </>
  );
}

import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { ask } from "../api";
import { recent } from "../live";
import { useLoad } from "../load";
import { Badge, clock, Meter } from "../parts/Marks";
import { Empty, Show, Unreachable } from "../parts/Notice";
import { Text } from "../parts/Text";
import { link, type Place } from "../router";
import { useStore } from "../store";
import type { App, Call, Partly, Usage, Use } from "../types";
import { count, size, type Tone } from "../words";

const WORKING_FOR = 5 * 60_000;

export function condition(app: Pick<App, "state" | "health">): [Tone, string] {
  if (app.state !== "running")
    return [["created", "paused"].includes(app.state) ? "quiet" : "bad", app.state];
  if (app.health)
    return [app.health === "healthy" ? "good" : app.health === "starting" ? "warn" : "bad", app.health];
  return ["good", "running"];
}

export function percent(cpus: number): string {
  return `${Math.round(cpus * 100)}%`;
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
function Row({ app, showsNode, workers }: { app: App; showsNode: boolean; workers: string[] }): JSX.Element {
  const row = useRef<HTMLLIElement>(null);
  const [isInView, setInView] = useState(false);
  const [tone, state] = condition(app);
  useEffect(() => {
    const watcher = new IntersectionObserver((entries) =>
      setInView(entries.some((entry) => entry.isIntersecting)),
    );
    if (row.current) watcher.observe(row.current);
    return () => watcher.disconnect();
  }, []);
  return (
    <li ref={row}>
      <a class="row app-row" href={link(["apps", showsNode ? `${app.app}@${app.node}` : app.app])}>
        <span class="name">
          <strong>
            <Text>{app.app}</Text>
          </strong>
          <span class="hint">
            <Text>{app.status.replace(/ \((un)?health.*/, "") + (showsNode ? `, on ${app.node}` : "")}</Text>
          </span>
        </span>
        <span class="marks">
          <Badge tone={tone}>{state}</Badge>
          {workers.map((key) => (
            <Badge tone="busy">{`${key} is working`}</Badge>
          ))}
        </span>
        <span class="meters">{isInView && app.state === "running" && <Meters id={app.id} />}</span>
      </a>
    </li>
  );
}

function workersOn(app: App, calls: Call[]): string[] {
  const isFresh = (call: Call): boolean =>
    call.outcome === "started" || Date.now() - Date.parse(call.time) < WORKING_FOR;
  const there = calls.filter((call) => call.app === app.app && call.node === app.node && isFresh(call));
  return [...new Set(there.flatMap((call) => call.key ?? []))];
}

function Projects({ apps }: { apps: App[] }): JSX.Element {
  const calls = useStore(recent);
  useStore(clock);
  const showsNode = apps.some((app) => app.node !== apps[0]?.node);
  const projects = [...new Set(apps.map((app) => app.project ?? ""))].sort(
    (a, b) => +!a - +!b || a.localeCompare(b),
  );
  const sorted = apps.toSorted((a, b) => a.app.localeCompare(b.app, undefined, { numeric: true }));
  return (
    <>
      {projects.map((project) => (
        <section key={project}>
          <h2>{project ? <Text>{project}</Text> : "No project"}</h2>
          <ul class="list">
            {sorted
              .filter((app) => (app.project ?? "") === project)
              .map((app) => (
                <Row key={app.id} app={app} showsNode={showsNode} workers={workersOn(app, calls)} />
              ))}
          </ul>
        </section>
      ))}
    </>
  );
}

export function Apps({ place }: { place: Place }): JSX.Element {
  const loaded = useLoad("apps", (signal) => ask<{ apps: App[] } & Partly>("overview", { signal }), 3);
  const all = loaded.value?.apps ?? [];
  const wanted = place.parameters.find ?? "";
  const shown = all.filter((app) =>
    `${app.app} ${app.project ?? ""}`.toLowerCase().includes(wanted.trim().toLowerCase()),
  );
  const troubled = all.filter((app) => condition(app)[0] === "bad").length;
  return (
    <>
      <div class="heading">
        <h1>Apps</h1>
        {all.length > 0 && (
          <span class="hint">{count(all.length, "app") + (troubled ? `, ${troubled} in trouble` : "")}</span>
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
            <Projects apps={shown} />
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

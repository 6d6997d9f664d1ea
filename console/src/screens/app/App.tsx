// One app: its state, its controls, and a tab for each way to look at it.
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { read } from "../../api";
import { condition, uptime, useOverview } from "../../apps";
import { refreshAll, useLoad } from "../../load";
import { Control } from "../../parts/Control";
import { Opens } from "../../parts/Dialog";
import { Badge, Clock, Meter } from "../../parts/Marks";
import { Empty } from "../../parts/Notice";
import { Text } from "../../parts/Text";
import { link, unsaved, type Place } from "../../router";
import { may } from "../../session";
import { useStore } from "../../store";
import type { App as Listed, Inspected } from "../../types";
import { count, percent, size } from "../../words";
import { Range, Timeline } from "../history/Timeline";
import { Changes } from "./Changes";
import { Copies } from "./Copies";
import { Files } from "./Files";
import { Findings } from "./Findings";
import { Jobs } from "./Jobs";
import { Logs } from "./Logs";
import { Settings } from "./Settings";
import { Shell } from "./Shell";
import type { TabProps } from "./tab";

const TABS: Record<string, ((props: TabProps) => JSX.Element) | null> = {
  findings: Findings,
  history: ({ app, place }) => (
    <>
      <div class="actions">
        <Range place={place} />
      </div>
      <Timeline of={{ app }} place={place} />
    </>
  ),
  logs: Logs,
  files: Files,
  settings: Settings,
  jobs: Jobs,
  changes: Changes,
  copies: Copies,
  terminal: null, // which stays open behind the others
};

// It is there from the start, so that the tabs stay where they are.
function Resources({ resources }: Pick<Inspected, "resources">): JSX.Element {
  const fullest = resources?.disks.toSorted((a, b) => b.used / (b.limit || 1) - a.used / (a.limit || 1))[0];
  return (
    <div class="card resources">
      <Meter label="CPU" use={resources?.cpu} format={percent} />
      <Meter label="Memory" use={resources?.memory} format={size} />
      <Meter label="Processes" use={resources?.pids} />
      <Meter label="Open files" use={resources?.descriptors} />
      <Meter label="Fullest disk" use={fullest} format={size} />
    </div>
  );
}

function Controls({
  app,
  isDown,
  isPaused,
}: {
  app: string;
  isDown: boolean;
  isPaused: boolean;
}): JSX.Element {
  const actions = isDown
    ? { start: "Start" }
    : { ...(!isPaused && { signal: "Reload" }), restart: "Restart", stop: "Stop" };
  return (
    <>
      {Object.entries(actions).map(([action, verb]) => (
        <Opens
          key={action}
          label={`${verb}…`}
          look={isDown ? "primary" : undefined}
          title={`${verb} ${app}?`}
        >
          <Control app={app} action={action} />
        </Opens>
      ))}
    </>
  );
}

// Gives the time at which the app was last seen to get a new container, unless that was rolled back.
function useRecreation(listed?: Listed): string | undefined {
  const ids = useRef<string[]>([]).current;
  const [time, setTime] = useState<string>();
  useEffect(() => {
    if (!listed) return;
    if (ids.length && ids.at(-1) !== listed.id)
      setTime(ids.includes(listed.id) ? undefined : new Date().toISOString());
    if (ids.length) refreshAll();
    if (ids.at(-1) !== listed.id) ids.push(listed.id);
  }, [listed?.id, listed?.state, listed?.health]);
  return time;
}

function Recreated({ app, time }: { app: string; time: string }): JSX.Element {
  return (
    <p class="notice warn" role="status">
      <span>
        It got a new container at <Clock time={time} />, which ended its terminals and began a new log. See{" "}
        <a href={link(["apps", app, "history"])}>what changed</a>, or{" "}
        <a href={link(["apps", app, "logs"], { previous: "1" })}>the old log</a>.
      </span>
    </p>
  );
}

export function App({ place }: { place: Place }): JSX.Element {
  const [, app = "", asked = ""] = place.path;
  const tab = Object.hasOwn(TABS, asked) ? asked : "findings";
  const Tab = TABS[tab];
  const { value: inspected, refusal } = useLoad(
    app,
    (signal) => read<Inspected>("inspect_app", { app }, signal),
    10,
  );
  const [name, node] = app.split("@");
  const listed = useOverview(1.5).value?.apps.find(
    (each) => each.app === name && (!node || each.node === node),
  );
  const recreated = useRecreation(listed);
  const isGone = refusal?.code === "app_not_found" && !listed && tab !== "history";
  const hasUnsaved = useStore(unsaved);
  const isDown = ["exited", "created", "dead"].includes(listed?.state ?? "");
  const props = { app, place, inspected, isDown, container: listed?.id };
  const [tone, state] = listed ? condition(listed) : [];
  const about = [
    listed && uptime(listed),
    inspected?.image,
    inspected?.restarts && `restarted ${count(inspected.restarts, "time")}`,
  ];
  return (
    <>
      <div class="heading app-heading">
        <h1>
          <Text>{app}</Text>
        </h1>
        {tone && state && <Badge tone={tone}>{state}</Badge>}
        <span class="aside">
          {listed && may("operate") && <Controls app={app} isDown={isDown} isPaused={state === "paused"} />}
        </span>
        <p class="hint">
          <Text>
            {about
              .filter(Boolean)
              .map((words) => `${words} · `)
              .join("")}
          </Text>
          <a href={link(["activity"], { app: name })}>Its activity</a>
        </p>
      </div>
      {isGone && (
        <Empty title="There is no such app">
          It was removed, or your key does not reach it. See{" "}
          <a href={link(["apps", app, "history"])}>its history</a>, or <a href={link(["apps"])}>the apps</a>.
        </Empty>
      )}
      {(!isGone || hasUnsaved) && (
        <>
          <Resources resources={isDown ? undefined : inspected?.resources} />
          <nav class="tabs" aria-label="Views of the app">
            {Object.keys(TABS).map((name) => (
              <a href={link(["apps", app, name])} aria-current={name === tab ? "page" : undefined}>
                {name}
              </a>
            ))}
          </nav>
          {recreated && <Recreated app={app} time={recreated} />}
          {Tab && <Tab {...props} />}
          <div hidden={Boolean(Tab)}>
            <Shell {...props} />
          </div>
        </>
      )}
    </>
  );
}

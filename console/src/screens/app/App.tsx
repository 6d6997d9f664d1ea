// One app: its state, and a tab for each way to look at it.
import type { JSX } from "preact";
import { read } from "../../api";
import { useLoad } from "../../load";
import { Badge, Meter } from "../../parts/Marks";
import { Empty } from "../../parts/Notice";
import { Text } from "../../parts/Text";
import { link, type Place } from "../../router";
import type { Use } from "../../types";
import { size } from "../../words";
import { condition, percent } from "../Apps";
import { Changes } from "./Changes";
import { Files } from "./Files";
import { Findings } from "./Findings";
import { Jobs } from "./Jobs";
import { Logs } from "./Logs";
import { Shell } from "./Shell";

const TABS = { findings: Findings, logs: Logs, files: Files, jobs: Jobs, changes: Changes, terminal: Shell };

interface Inspected {
  app: string;
  state: string;
  image: string;
  restarts: number;
  health?: { status: string };
  resources?: { cpu?: Use; memory?: Use; pids?: Use; descriptors?: Use; disks: (Use & { path: string })[] };
}

function Resources({ resources }: Required<Pick<Inspected, "resources">>): JSX.Element {
  const fullest = resources.disks.toSorted((a, b) => b.used / (b.limit || 1) - a.used / (a.limit || 1))[0];
  return (
    <div class="card resources">
      <Meter label="CPU" use={resources.cpu} format={percent} />
      <Meter label="Memory" use={resources.memory} format={size} />
      <Meter label="Processes" use={resources.pids} />
      <Meter label="Open files" use={resources.descriptors} />
      <Meter label="Fullest disk" use={fullest} format={size} />
    </div>
  );
}

export function App({ place }: { place: Place }): JSX.Element {
  const [, app = "", tab = "findings"] = place.path;
  const { value, refusal } = useLoad(app, (signal) => read<Inspected>("inspect_app", { app }, signal), 10);
  const [tone, state] = condition({ state: value?.state ?? "", health: value?.health?.status });
  const Tab = Object.entries(TABS).find(([name]) => name === tab)?.[1] ?? Findings;
  if (refusal?.code === "app_not_found") {
    return (
      <>
        <div class="heading">
          <h1>
            <Text>{app}</Text>
          </h1>
        </div>
        <Empty title="There is no such app">
          It was removed, or your key does not reach it. <a href={link(["apps"])}>See the apps</a>.
        </Empty>
      </>
    );
  }
  return (
    <>
      <div class="heading">
        <h1>
          <Text>{app}</Text>
        </h1>
        {value && <Badge tone={tone}>{state}</Badge>}
        {value && (
          <span class="hint">
            <Text>{value.image + (value.restarts ? `, restarted ${value.restarts} times` : "")}</Text>
          </span>
        )}
        <a class="aside" href={link(["activity"], { app: value?.app ?? app })}>
          Its activity
        </a>
      </div>
      {value?.resources && <Resources resources={value.resources} />}
      <nav class="tabs" aria-label="Views of the app">
        {Object.entries(TABS).map(([name, each]) => (
          <a href={link(["apps", app, name])} aria-current={each === Tab ? "page" : undefined}>
            {name}
          </a>
        ))}
      </nav>
      <Tab key={app} app={app} place={place} />
    </>
  );
}

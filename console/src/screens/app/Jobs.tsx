import type { JSX } from "preact";
import { act } from "../../act";
import { read } from "../../api";
import { deed, SHELL } from "../../calls";
import { useLoad } from "../../load";
import { Deed, Opens, Steps } from "../../parts/Dialog";
import { Badge, Clock } from "../../parts/Marks";
import { Empty, NeedsKey, Show } from "../../parts/Notice";
import { Block, Code, Text } from "../../parts/Text";
import { link } from "../../router";
import { may } from "../../session";
import { duration, type Tone } from "../../words";
import { Processes } from "./Processes";
import type { TabProps } from "./tab";

interface Job {
  job_id: string;
  command?: string; // a procedure has a tool instead
  tool?: string;
  action?: string;
  in?: string;
  time: string;
  lost?: boolean;
  key: string;
  running: boolean;
  has_children?: boolean;
  exit_code: number | null;
  duration_ms?: number;
}

function stateOf(job: Job): [Tone, string] {
  if (job.running || job.has_children) return ["busy", "running"];
  if (job.command === SHELL) return ["quiet", "closed"];
  if (job.lost) return ["bad", "lost"];
  return job.exit_code ? ["bad", `exit ${job.exit_code}`] : ["good", "ok"];
}

function Opened({ app, job }: { app: string; job: Job }): JSX.Element {
  const { job_id } = job;
  const isAlive = job.running || job.has_children;
  const loaded = useLoad(
    job_id,
    (signal) =>
      read<{ stdout?: string; stderr?: string; steps?: string[] }>(
        "job",
        { app, job_id, action: "output", raw: false },
        signal,
      ),
    isAlive ? 2 : 0,
  );
  return (
    <div class="opened">
      {job.command && <Block>{job.command}</Block>}
      <Show loaded={loaded} what="its output">
        {({ stdout = "", stderr = "", steps }) =>
          steps ? (
            <Steps steps={steps} />
          ) : stdout || stderr ? (
            <Block>{(stdout + stderr).replace(/; read on with sandbox_job.*? (?=\.\.\.\])/g, " ")}</Block>
          ) : (
            <p class="hint">It has written nothing.</p>
          )
        }
      </Show>
      {isAlive && (
        <div class="actions">
          <Opens label="Stop…" look="danger" title="Stop this job?">
            <Deed confirm="Kill the job" isHarmful work={() => act("job", { app, job_id, action: "kill" })}>
              <p>
                This kills the command and every process that it started. What it has changed so far stays,
                and can be undone.
              </p>
            </Deed>
          </Opens>
        </div>
      )}
    </div>
  );
}

function Row({ app, place, job }: TabProps & { job: Job }): JSX.Element {
  const isOpen = job.job_id === place.parameters.job;
  const [tone, state] = stateOf(job);
  return (
    <li>
      <a
        class="row change-row"
        aria-expanded={isOpen}
        href={link(place.path, { job: isOpen ? undefined : job.job_id })}
      >
        <Clock time={job.time} />
        <span class="who">
          <Text>{job.key}</Text>
        </span>
        <span class="what">
          {job.command && job.command !== SHELL ? (
            <Code>{job.command}</Code>
          ) : (
            <span class="deed">{deed(job)}</span>
          )}
        </span>
        <span class="marks">
          <span class="hint">
            {[
              job.in && job.in !== "sandbox" && `in the ${job.in}`,
              job.duration_ms && duration(job.duration_ms / 1000),
            ]
              .filter(Boolean)
              .join(", ")}
          </span>
          <Badge tone={tone}>{state}</Badge>
        </span>
      </a>
      {isOpen && <Opened app={app} job={job} />}
    </li>
  );
}

function List(props: TabProps): JSX.Element {
  const { app } = props;
  const loaded = useLoad(app, (signal) => read<{ jobs: Job[] }>("job", { app, action: "list" }, signal), 3);
  return (
    <>
      <Show loaded={loaded} what="the jobs">
        {({ jobs }) =>
          jobs.length ? (
            <ul class="list">
              {jobs.map((job) => (
                <Row key={job.job_id} {...props} job={job} />
              ))}
            </ul>
          ) : (
            <Empty title="No jobs">
              A job is a command that a key has run here. They appear as they start.
            </Empty>
          )
        }
      </Show>
      <div class="actions">
        <Opens label="Replace the sandbox…" title="Replace the sandbox?">
          <Deed
            confirm="Replace it"
            isHarmful
            work={(tell) => act("reset", { app, reason: "from the console" }, tell)}
          >
            <p>
              Its jobs and its own files are lost, those of other keys too. The app and its volumes are not
              touched.
            </p>
          </Deed>
        </Opens>
      </div>
    </>
  );
}

export function Jobs(props: TabProps): JSX.Element {
  return (
    <>
      {may("write") ? <List {...props} /> : <NeedsKey scope="write" to="see jobs" />}
      {!props.isDown && <Processes app={props.app} />}
    </>
  );
}

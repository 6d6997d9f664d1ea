import type { JSX } from "preact";
import { act, read } from "../../api";
import { useLoad } from "../../load";
import { Danger } from "../../parts/Danger";
import { Badge } from "../../parts/Marks";
import { Empty, NeedsKey, Show } from "../../parts/Notice";
import { Block, Code, Text } from "../../parts/Text";
import { link } from "../../router";
import { may } from "../../session";
import { duration, type Tone } from "../../words";
import type { TabProps } from "./tab";

interface Job {
  job_id: string;
  command: string;
  key: string;
  running: boolean;
  has_children?: boolean;
  exit_code: number | null;
  duration_ms: number;
}

function stateOf(job: Job): [Tone, string] {
  if (job.running || job.has_children) return ["busy", "running"];
  return job.exit_code ? ["bad", `exit ${job.exit_code}`] : ["good", "ok"];
}

function Opened({ app, job, onStopped }: { app: string; job: Job; onStopped: () => void }): JSX.Element {
  const { job_id } = job;
  const isAlive = job.running || job.has_children;
  const loaded = useLoad(
    job_id,
    (signal) =>
      read<{ stdout: string; stderr: string }>("job", { app, job_id, action: "output", raw: false }, signal),
    isAlive ? 2 : 0,
  );
  return (
    <div class="opened">
      <Block>{job.command}</Block>
      <Show loaded={loaded} what="its output">
        {({ stdout, stderr }) =>
          stdout || stderr ? <Block>{stdout + stderr}</Block> : <p class="hint">It has written nothing.</p>
        }
      </Show>
      {isAlive && (
        <div class="actions">
          <Danger
            label="Stop…"
            question="Stop this job?"
            confirm="Kill the job"
            work={() => act("job", { app, job_id, action: "kill" }).then(onStopped)}
          >
            This kills the command and every process that it started. What it has changed so far stays, and
            can be undone.
          </Danger>
        </div>
      )}
    </div>
  );
}

function List({ app, place }: TabProps): JSX.Element {
  const where = place.parameters.in ?? "sandbox";
  const loaded = useLoad(
    where,
    (signal) => read<{ jobs: Job[] }>("job", { app, action: "list", in: where }, signal),
    3,
  );
  return (
    <Show loaded={loaded} what="the jobs">
      {({ jobs }) =>
        jobs.length ? (
          <ul class="list">
            {jobs.map((job) => {
              const isOpen = job.job_id === place.parameters.job;
              const [tone, state] = stateOf(job);
              return (
                <li key={job.job_id}>
                  <a
                    class="row job-row"
                    aria-expanded={isOpen}
                    href={link(place.path, { in: place.parameters.in, job: isOpen ? undefined : job.job_id })}
                  >
                    <span class="who">
                      <Text>{job.key}</Text>
                    </span>
                    <span class="what">
                      <Code>{job.command}</Code>
                    </span>
                    <span class="marks">
                      <span class="hint">{duration(job.duration_ms / 1000)}</span>
                      <Badge tone={tone}>{state}</Badge>
                    </span>
                  </a>
                  {isOpen && <Opened app={app} job={job} onStopped={loaded.reload} />}
                </li>
              );
            })}
          </ul>
        ) : (
          <Empty title="No jobs">
            A job is a command that a key has run here. They appear as they start.
          </Empty>
        )
      }
    </Show>
  );
}

export function Jobs({ app, place }: TabProps): JSX.Element {
  if (!may("write")) return <NeedsKey scope="write" to="see jobs" />;
  return (
    <>
      {may("operate") && (
        <div class="actions">
          <label class="inline">
            Jobs in
            <select
              value={place.parameters.in ?? ""}
              onChange={(event) => location.assign(link(place.path, { in: event.currentTarget.value }))}
            >
              <option value="">the sandbox</option>
              <option value="debugger">the app and its debugger</option>
            </select>
          </label>
        </div>
      )}
      <List app={app} place={place} />
    </>
  );
}

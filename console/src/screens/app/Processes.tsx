import type { JSX } from "preact";

import { read } from "../../api";
import { useLoad } from "../../load";
import { Show } from "../../parts/Notice";
import { Code } from "../../parts/Text";
import { size } from "../../words";

interface Process {
  pid: number;
  app_pid?: number;
  rss_kb: number;
  command: string;
  cpu_percent?: number;
  open_files?: number;
}

export function Processes({ app }: { app: string }): JSX.Element {
  const loaded = useLoad(
    app,
    (signal) => read<{ processes: Process[] }>("list_processes", { app }, signal),
    5,
  );
  return (
    <section>
      <h2>The app's processes</h2>
      <Show loaded={loaded} what="the processes">
        {({ processes }) => (
          <ul class="list">
            {processes.map(({ pid, app_pid = pid, rss_kb, command, cpu_percent = 0, open_files }) => (
              <li key={pid} class="row process-row">
                <span class="hint">{app_pid}</span>
                <span class="what" title={command}>
                  <Code>{command}</Code>
                </span>
                <span class="hint end">
                  {`${cpu_percent}% CPU, ${size(rss_kb * 1024)}${open_files ? `, ${open_files} open` : ""}`}
                </span>
              </li>
            ))}
          </ul>
        )}
      </Show>
    </section>
  );
}

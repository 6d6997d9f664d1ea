import type { JSX } from "preact";
import { read } from "../../api";
import { useLoad } from "../../load";
import { Badge } from "../../parts/Marks";
import { Empty, Show } from "../../parts/Notice";
import { Text } from "../../parts/Text";
import type { TabProps } from "./tab";

interface Finding {
  kind: string;
  evidence: string;
  next: string;
}

export function Findings({ app }: TabProps): JSX.Element {
  const loaded = useLoad(
    app,
    (signal) => read<{ findings: Finding[] }>("diagnose", { app, passive: true }, signal),
    30,
  );
  return (
    <Show loaded={loaded} what="a diagnosis">
      {({ findings }) => (
        <>
          {findings.length ? (
            <ul class="list">
              {findings.map(({ kind, evidence, next }) => (
                <li class="finding">
                  <Badge tone="warn">{kind.replaceAll("_", " ")}</Badge>
                  <p class="lines">
                    <Text>{evidence}</Text>
                  </p>
                  <p class="hint">
                    <Text>{next}</Text>
                  </p>
                </li>
              ))}
            </ul>
          ) : (
            <Empty title="Nothing wrong was found">
              Its exits, limits, ports, neighbours, mounts and logs were checked.
            </Empty>
          )}
          <div class="actions">
            <button onClick={loaded.reload}>Check again</button>
          </div>
        </>
      )}
    </Show>
  );
}

import type { JSX } from "preact";
import { read } from "../../api";
import { useLoad } from "../../load";
import { ChangeView } from "../../parts/ChangeView";
import { Badge, Clock } from "../../parts/Marks";
import { Empty, Show } from "../../parts/Notice";
import { Code, Text } from "../../parts/Text";
import { link } from "../../router";
import type { Change } from "../../types";
import { count } from "../../words";
import type { TabProps } from "./tab";

export function Changes({ app, place }: TabProps): JSX.Element {
  const loaded = useLoad(
    app,
    (signal) => read<{ changes: Change[] }>("changes", { app, limit: 200 }, signal),
    5,
  );
  return (
    <Show loaded={loaded} what="the changes">
      {({ changes }) =>
        changes.length ? (
          <ul class="list">
            {changes.map((change) => {
              const isOpen = change.id === place.parameters.change;
              return (
                <li key={change.id}>
                  <a
                    class="row change-row"
                    aria-expanded={isOpen}
                    href={link(place.path, { change: isOpen ? undefined : change.id })}
                  >
                    <Clock time={change.time} />
                    <span class="who">
                      <Text>{change.key}</Text>
                    </span>
                    <span class="what">
                      {!change.command && <span class="deed">{change.undoes ? "Undo" : "Write"}</span>}
                      <Code>{change.command ?? change.path ?? change.paths.join(" ")}</Code>
                    </span>
                    <span class="marks">
                      {change.undone && <Badge tone="quiet">undone</Badge>}
                      <Badge tone="warn">{count(change.files, "path")}</Badge>
                    </span>
                  </a>
                  {isOpen && (
                    <div class="opened">
                      {change.reason && (
                        <blockquote>
                          <Text>{change.reason}</Text>
                        </blockquote>
                      )}
                      <ChangeView id={change.id} onUndone={loaded.reload} />
                    </div>
                  )}
                </li>
              );
            })}
          </ul>
        ) : (
          <Empty title="Nothing has been changed">
            When a call or a command writes to this app's files, its diff appears here, with a way to undo it.
          </Empty>
        )
      }
    </Show>
  );
}

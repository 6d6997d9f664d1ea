import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { read } from "../../api";
import { useLoad } from "../../load";
import { Clock } from "../../parts/Marks";
import { Empty, Show } from "../../parts/Notice";
import { reveal } from "../../parts/Text";
import { link } from "../../router";
import type { TabProps } from "./tab";

const LINES = 500;

function toneOf(text: string): string {
  if (/\b(error|fatal|panic|crit(ical)?|emerg|exception|traceback|failed)\b/i.test(text)) return "bad";
  return /\bwarn(ing)?\b/i.test(text) ? "warn" : "";
}

function Line({ line }: { line: string }): JSX.Element {
  const [, time = "", text = line] = /^(\d{4}-\S+Z) ?(.*)/s.exec(line) ?? [];
  return (
    <div class={toneOf(text)}>
      {Date.parse(time) ? <Clock time={time} /> : <span />}
      <span>{reveal(text)}</span>
    </div>
  );
}

// It keeps to the newest line, unless the reader has scrolled away from that.
function Lines({ lines }: { lines: string[] }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (box.current && isAtEnd.current) box.current.scrollTop = box.current.scrollHeight;
  });
  const onScroll = ({ currentTarget: it }: JSX.TargetedEvent<HTMLDivElement>): void => {
    isAtEnd.current = it.scrollHeight - it.scrollTop - it.clientHeight < 30;
  };
  return (
    <div class="logs" ref={box} onScroll={onScroll} tabIndex={0} role="log" aria-label="Logs" aria-live="off">
      {lines.map((line) => (
        <Line key={line} line={line} />
      ))}
    </div>
  );
}

export function Logs({ app, place }: TabProps): JSX.Element {
  const [follows, setFollows] = useState(true);
  const wanted = place.parameters.find ?? "";
  const loaded = useLoad(
    app,
    (signal) =>
      read<{ logs: string }>("read_logs", { app, tail: LINES, timestamps: true, max_bytes: 262144 }, signal),
    follows ? 1 : 0,
  );
  return (
    <>
      <div class="actions">
        <input
          type="search"
          aria-label="Filter the lines"
          placeholder="Filter the lines"
          value={wanted}
          onInput={(event) => location.replace(link(place.path, { find: event.currentTarget.value }))}
        />
        <label class="inline">
          <input type="checkbox" checked={follows} onChange={() => setFollows(!follows)} />
          Follow
        </label>
        <span class="hint">The last {LINES} lines, with secrets masked</span>
      </div>
      <Show loaded={loaded} what="the logs">
        {({ logs }) => {
          const lines = logs
            .split("\n")
            .filter((line) => line && line.toLowerCase().includes(wanted.toLowerCase()));
          return lines.length ? (
            <Lines lines={lines} />
          ) : (
            <Empty title={logs ? "No line has that text" : "The app has logged nothing"}>
              New lines appear here as it writes them to stdout or stderr.
            </Empty>
          );
        }}
      </Show>
    </>
  );
}

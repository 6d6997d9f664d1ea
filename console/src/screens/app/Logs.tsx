// An app's log. The gateway searches it, and gives its newer and older lines.
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { useAction } from "../../action";
import { read } from "../../api";
import { useLoad } from "../../load";
import { Clock, localTime, zonedTime } from "../../parts/Marks";
import { Empty, Refused, Show } from "../../parts/Notice";
import { reveal } from "../../parts/Text";
import { link } from "../../router";
import type { TabProps } from "./tab";

const PAGE = 500;
const MOST_FOLLOWED = 3000;

interface Search {
  app: string;
  contains?: string;
  until?: string;
  previous: boolean;
}

interface Page {
  lines: string[];
  hasOlder: boolean;
  newest?: string;
}

const stampOf = (line = ""): string => line.slice(0, line.indexOf(" "));

async function loadPage(search: Search, range: object, signal?: AbortSignal): Promise<Page> {
  const { logs, truncated, newest } = await read<{ logs: string; truncated: boolean; newest?: string }>(
    "read_logs",
    { ...search, ...range, tail: PAGE, timestamps: true, max_bytes: 1 << 20 },
    signal,
  );
  const lines = logs.split("\n").filter(Boolean);
  return { lines, hasOlder: truncated || lines.length === PAGE, newest };
}

function toneOf(text: string): string {
  if (/\b(error|fatal|panic|crit(ical)?|emerg|exception|traceback|failed)\b/i.test(text)) return "bad";
  return /\bwarn(ing)?\b/i.test(text) ? "warn" : "";
}

function Line({ line }: { line: string }): JSX.Element {
  const [, time = "", text = line] = /^(\d{4}-\S+Z) ?(.*)/s.exec(line) ?? [];
  return useMemo(
    () => (
      <div class={toneOf(text)}>
        {Date.parse(time) ? <Clock time={time} /> : <span />}
        <span>{reveal(text)}</span>
      </div>
    ),
    [line],
  );
}

// It keeps to the newest line, unless the reader has scrolled away. Then no line moves or goes.
function Log({ search, follows }: { search: Search; follows: boolean }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const view = useRef({ isAtEnd: true, fromEnd: 0 }).current;
  const held = useRef<Page>();
  const older = useAction();

  const readOn = async (signal: AbortSignal): Promise<Page> => {
    if (held.current && (!follows || !view.isAtEnd)) return held.current;
    const page = await loadPage(search, { since: held.current?.newest }, signal);
    const { lines = [], hasOlder = page.hasOlder, newest = "" } = held.current ?? {};
    const news = page.lines.filter((line) => stampOf(line) > newest);
    // A whole page of news may not join on to what there was.
    const all = page.hasOlder && news.length === page.lines.length ? news : [...lines, ...news];
    if (!signal.aborted && (view.isAtEnd || !held.current))
      held.current = {
        lines: all.slice(-MOST_FOLLOWED),
        hasOlder: hasOlder || page.hasOlder || all.length > MOST_FOLLOWED,
        newest: page.newest ?? newest,
      };
    return held.current ?? page;
  };
  const loaded = useLoad("log", readOn, follows ? 1 : 0);

  const showOlder = async (): Promise<void> => {
    const until = stampOf(held.current?.lines[0]);
    const page = await loadPage(search, { until });
    const lines = [...page.lines.filter((line) => stampOf(line) < until), ...(held.current?.lines ?? [])];
    held.current = { ...held.current, lines, hasOlder: page.hasOlder };
    Object.assign(view, {
      isAtEnd: false,
      fromEnd: box.current && box.current.scrollHeight - box.current.scrollTop,
    });
  };

  useLayoutEffect(() => {
    if (box.current && (view.isAtEnd || view.fromEnd))
      box.current.scrollTop = box.current.scrollHeight - view.fromEnd;
    view.fromEnd = 0;
  }, [held.current]);
  const onScroll = ({ currentTarget: it }: JSX.TargetedEvent<HTMLDivElement>): void => {
    view.isAtEnd = it.scrollHeight - it.scrollTop - it.clientHeight < 30;
  };

  return (
    <Show loaded={loaded} what="the logs">
      {() =>
        held.current?.lines.length ? (
          <div
            class="logs"
            ref={box}
            onScroll={onScroll}
            tabIndex={0}
            role="log"
            aria-label="Logs"
            aria-live="off"
          >
            {held.current.hasOlder && (
              <p class="more">
                <button disabled={older.isBusy} onClick={() => older.run(showOlder)}>
                  Show older lines
                </button>
              </p>
            )}
            <Refused refusal={older.refusal} />
            {held.current.lines.map((line) => (
              <Line key={line} line={line} />
            ))}
          </div>
        ) : (
          <Empty
            title={
              search.contains
                ? "No line has that text"
                : search.until
                  ? "No line is that old"
                  : "This container has logged nothing"
            }
          >
            New lines appear here as it writes them to stdout or stderr.
          </Empty>
        )
      }
    </Show>
  );
}

/** A time of day, as the lines show it, means the log up to the end of its last minute or second. */
function timeMeant(typed: string): string | undefined {
  const [, hours, minutes, seconds] = /^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?$/.exec(typed.trim()) ?? [];
  const time = new Date();
  if (!hours || time.setHours(+hours, Number(minutes), Number(seconds ?? 0), 0) > Date.now())
    time.setDate(time.getDate() - 1);
  return hours && new Date(+time + (seconds ? 999 : 59_999)).toISOString();
}

export function Logs({ app, place, container }: TabProps): JSX.Element {
  const { find = "", until, previous } = place.parameters;
  const [follows, setFollows] = useState(true);
  const [wanted, setWanted] = useState(find);
  useEffect(() => {
    const timer = setTimeout(() => setWanted(find), 250);
    return () => clearTimeout(timer);
  }, [find]);
  const set = (more: object): void => location.replace(link(place.path, { ...place.parameters, ...more }));
  const time = timeMeant(wanted);
  const search = {
    app,
    contains: (!time && wanted) || undefined,
    until: time ?? until,
    previous: Boolean(previous),
  };
  const isPast = Boolean(search.until ?? previous);
  return (
    <>
      <div class="actions">
        <input
          class="grow"
          type="search"
          aria-label="Search the log"
          placeholder="Search for text, or a time"
          value={find}
          onInput={(event) => set({ find: event.currentTarget.value })}
        />
        <label class="inline">
          Up to
          <input
            type="datetime-local"
            step={1}
            value={localTime(until)}
            onChange={(event) => set({ until: zonedTime(event.currentTarget.value) })}
          />
        </label>
        <label class="inline">
          <input
            type="checkbox"
            checked={search.previous}
            onChange={() => set({ previous: previous ? "" : "1" })}
          />
          Previous container
        </label>
        <label class="inline">
          <input
            type="checkbox"
            checked={follows && !isPast}
            disabled={isPast}
            onChange={() => setFollows(!follows)}
          />
          Follow
        </label>
      </div>
      <Log key={JSON.stringify([search, container])} search={search} follows={follows && !isPast} />
    </>
  );
}

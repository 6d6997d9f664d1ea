// Plays a terminal's recording, which is asciicast v2.
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { send } from "../api";
import { useLoad } from "../load";
import { Show } from "./Notice";
import { Screen, type Terminal } from "./Screen";

const LONGEST_PAUSE = 1.5;

type Event = [seconds: number, kind: string, data: string];

interface Cast {
  text: string;
  events: Event[]; // the first gives the size
}

async function loadCast(id: string, signal: AbortSignal): Promise<Cast> {
  const text = await (await send(`activity/${id}/cast`, { signal })).text();
  const [head = "{}", ...lines] = text.trimEnd().split("\n");
  const { width, height } = JSON.parse(head) as { width: number; height: number };
  return {
    text,
    events: [[0, "r", `${width}x${height}`], ...lines.map((line) => JSON.parse(line) as Event)],
  };
}

// Writes are queued, so a resize or a reset must take its place among them.
function draw(terminal: Terminal, events: Event[], from: number, to: number): void {
  if (to < from) terminal.write("", () => terminal.reset());
  for (const [, kind, data] of events.slice(to < from ? 0 : from, to)) {
    const [columns = 80, rows = 24] = kind === "r" ? data.split("x").map(Number) : [];
    if (kind === "r") terminal.write("", () => terminal.resize(columns, rows));
    else terminal.write(data);
  }
}

function download(id: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: `${id}.cast` }).click();
  URL.revokeObjectURL(href);
}

function Player({ id, cast: { text, events } }: { id: string; cast: Cast }): JSX.Element {
  const [terminal, setTerminal] = useState<Terminal>();
  const [shown, setShown] = useState(1);
  const [isPlaying, setPlaying] = useState(true);
  const drawn = useRef(0);
  const hasEnded = shown >= events.length;
  useEffect(() => {
    if (!terminal) return;
    draw(terminal, events, drawn.current, shown);
    drawn.current = shown;
    if (!isPlaying || hasEnded) return;
    const [now = 0] = events[shown - 1] ?? [];
    const [then = 0] = events[shown] ?? [];
    const next = events.findIndex(([time], at) => at > shown && time > then + 0.03);
    const timer = setTimeout(
      () => setShown(next < 0 ? events.length : next),
      Math.min(then - now, LONGEST_PAUSE) * 1000,
    );
    return () => clearTimeout(timer);
  }, [terminal, shown, isPlaying]);
  const toggle = (): void => {
    setPlaying(hasEnded || !isPlaying);
    if (hasEnded) setShown(1);
  };
  const onOpen = (opened: Terminal): (() => void) => {
    setTerminal(opened);
    return () => setTerminal(undefined);
  };
  return (
    <>
      <Screen isLive={false} onOpen={onOpen} />
      <div class="actions">
        <button onClick={toggle}>{hasEnded ? "Play again" : isPlaying ? "Pause" : "Play"}</button>
        <input
          type="range"
          aria-label="Position"
          min={1}
          max={events.length}
          value={shown}
          onInput={(event) => setShown(event.currentTarget.valueAsNumber)}
        />
        <button onClick={() => download(id, text)}>Download</button>
      </div>
    </>
  );
}

export function Replay({ id }: { id: string }): JSX.Element {
  return (
    <Show loaded={useLoad(id, (signal) => loadCast(id, signal))} what="the recording">
      {(cast) => <Player id={id} cast={cast} />}
    </Show>
  );
}

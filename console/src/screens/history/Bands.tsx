// A band for each app that shows when it was up, with marks for what was done to it.
import type { JSX } from "preact";

import { Clock } from "../../parts/Marks";
import { Text } from "../../parts/Text";
import { link } from "../../router";
import type { Event } from "../../types";
import { duration } from "../../words";
import type { Moment } from "./moments";
import { spansOf, STATES } from "./spans";

interface Props {
  events: Event[];
  moments: Moment[];
  from: number;
  now: number;
  pointed?: Moment;
  onPick: (moment: Moment) => void;
}

function shareOf(time: number, { from, now }: Props): number {
  return (100 * Math.min(Math.max(time - from, 0), now - from)) / (now - from);
}

// The list below has the same for the keyboard and for a screen reader.
function Band({ app, ...props }: Props & { app: string }): JSX.Element {
  const spans = spansOf(
    props.events.filter((event) => event.app === app),
    props.now,
  ).filter(({ to }) => to > props.from);
  const marks = props.moments.filter(({ mark, apps }) => mark && apps.includes(app));
  const words = spans.map(({ state, from, to }) => `${STATES[state]} for ${duration((to - from) / 1000)}`);
  const left = (time: string): { left: string } => ({ left: `${shareOf(Date.parse(time), props)}%` });
  return (
    <>
      <a class="who" href={link(["apps", app])}>
        <Text>{app}</Text>
      </a>
      <div class="band" role="img" aria-label={words.slice(-10).join(", then ") || "Nothing is known"}>
        {spans.map(({ state, from, to }, at) => (
          <span
            class={`span ${state}`}
            title={words[at]}
            style={{ left: `${shareOf(from, props)}%`, right: `${100 - shareOf(to, props)}%` }}
          />
        ))}
        {marks.map(({ time }) => (
          <span class="stem" style={left(time)} />
        ))}
        {marks.map((moment) => (
          <span
            class={`mark ${moment.mark}`}
            title={moment.title}
            style={left(moment.time)}
            onClick={() => props.onPick(moment)}
          />
        ))}
        {props.pointed && <span class="cursor" style={left(props.pointed.time)} />}
      </div>
    </>
  );
}

export function Bands(props: Props): JSX.Element {
  const { events, from, now } = props;
  const apps = [...new Set(events.map(({ app }) => app))].sort((a, b) =>
    a.localeCompare(b, undefined, { numeric: true }),
  );
  return (
    <div class="card bands">
      {apps.map((app) => (
        <Band key={app} app={app} {...props} />
      ))}
      <div class="axis">
        {[0, 1, 2, 3].map((part) => (
          <Clock time={new Date(from + ((now - from) * part) / 4).toISOString()} />
        ))}
        <span class="hint">now</span>
      </div>
      <div class="legend">
        {Object.entries(STATES).map(([state, words]) => (
          <span>
            <i class={`span ${state}`} />
            {words}
          </span>
        ))}
        {["revision", "change", "snapshot"].map((mark) => (
          <span>
            <i class={`mark ${mark}`} />
            {mark}
          </span>
        ))}
      </div>
    </div>
  );
}

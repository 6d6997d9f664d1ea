// Small things that every screen has: badges, times and meters.
import type { JSX } from "preact";
import { Store, useStore } from "../store";
import type { Use } from "../types";
import { duration, type Tone } from "../words";

export const clock = new Store(Date.now());
setInterval(() => document.hidden || clock.set(Date.now()), 5000);

export function Badge({ tone, children }: { tone: Tone; children: string }): JSX.Element {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** As "3 min ago", or "in 14 min". */
export function When({ time }: { time: string }): JSX.Element {
  useStore(clock);
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const words =
    seconds > 1 ? `in ${duration(seconds)}` : seconds < -10 ? `${duration(-seconds)} ago` : "just now";
  return (
    <time dateTime={time} title={time}>
      {words}
    </time>
  );
}

const HOURS = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAYS = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/** The time of day, below the date if that is not today's. */
export function Clock({ time }: { time: string }): JSX.Element {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return (
    <time dateTime={time} title={time}>
      {!isToday && <span class="day">{DAYS.format(date)} </span>}
      {HOURS.format(date)}
    </time>
  );
}

/** For a field of the type datetime-local. */
export function localTime(time: string | undefined): string {
  const date = new Date(time ?? NaN);
  return date.getTime()
    ? new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19)
    : "";
}

export function zonedTime(local: string): string | undefined {
  return Date.parse(local) > 0 ? new Date(local).toISOString() : undefined;
}

interface MeterProps {
  label: string;
  use?: Use;
  format?: (figure: number) => string;
}

export function Meter({ label, use, format = String }: MeterProps): JSX.Element {
  const share = use?.limit ? Math.min(use.used / use.limit, 1) : 0;
  return (
    <span class="meter">
      <span class="label">{label}</span>
      <span class="figure">
        {use ? format(use.used) + (use.limit ? ` of ${format(use.limit)}` : "") : "–"}
      </span>
      <span
        class={use?.limit ? "track" : "track unlimited"}
        title={use && !use.limit ? "No limit" : undefined}
      >
        <span
          class={share >= 0.9 ? "bad" : share >= 0.75 ? "warn" : "good"}
          style={{ width: `${share * 100}%` }}
        />
      </span>
    </span>
  );
}

// Which calls the activity shows.
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { useOverview } from "../../apps";
import { isRunning, mayHaveChanged } from "../../calls";
import { recent } from "../../live";
import { ON_CHANGE } from "../../load";
import { localTime, zonedTime } from "../../parts/Marks";
import { link } from "../../router";
import { may } from "../../session";
import { useStore } from "../../store";
import type { Call } from "../../types";

export type Filter = Partial<Record<"key" | "app" | "outcome" | "since" | "until", string>>;

const OUTCOMES: Record<string, [words: string, test?: (call: Call) => boolean]> = {
  "": ["Any outcome"],
  running: ["Running", isRunning],
  pending: ["Waiting"],
  failed: ["Failed", (call) => call.failed],
  changed: ["Changed something", mayHaveChanged],
  denied: ["Denied"],
};

function matches(pattern: string, name: string): boolean {
  const source = pattern
    .replace(/[^\w*?]/g, "\\$&")
    .replaceAll("?", ".")
    .replaceAll("*", ".*");
  return new RegExp(`^${source}$`).test(name);
}

/** For the calls of the feed, which the gateway does not filter. */
export function passes(call: Call, { key, app, outcome, since, until }: Filter): boolean {
  const time = Date.parse(call.time);
  return (
    (!key || call.key === key) &&
    (!app || matches(app, call.app ?? "")) &&
    (!outcome || (OUTCOMES[outcome]?.[1]?.(call) ?? call.outcome === outcome)) &&
    !(time < Date.parse(since ?? "") || time > Date.parse(until ?? ""))
  );
}

interface FieldProps {
  name: string;
  value?: string;
  known: string[];
  onChange: (value: string) => void;
}

// It keeps the focus and what is being typed, however often calls arrive.
function Field({ name, value = "", known, onChange }: FieldProps): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => void (input.current && (input.current.value = value)), [value]);
  return (
    <>
      <input
        ref={input}
        type="search"
        list={`${name}s`}
        aria-label={`Filter by ${name}`}
        placeholder={`Any ${name}`}
        autocapitalize="off"
        onChange={(event) => onChange(event.currentTarget.value.trim())}
      />
      <datalist id={`${name}s`}>
        {[...new Set(known)].sort().map((each) => (
          <option value={each} />
        ))}
      </datalist>
    </>
  );
}

export function Filters({ filter }: { filter: Filter }): JSX.Element {
  const calls = useStore(recent);
  const apps = useOverview(ON_CHANGE).value?.apps.map(({ app }) => app) ?? [];
  const set = (more: Filter): void => location.assign(link(["activity"], { ...filter, ...more }));
  // What is neither a pattern nor an app's whole name is the start of a name.
  const setApp = (typed: string): void =>
    set({ app: !typed || /[*?]/.test(typed) || apps.includes(typed) ? typed : `${typed}*` });
  return (
    <div class="filters">
      {may("admin") && (
        <Field
          name="key"
          value={filter.key}
          known={calls.flatMap((call) => call.key ?? [])}
          onChange={(key) => set({ key })}
        />
      )}
      <Field name="app" value={filter.app} known={apps} onChange={setApp} />
      <select
        aria-label="Filter by outcome"
        value={filter.outcome ?? ""}
        onChange={(event) => set({ outcome: event.currentTarget.value })}
      >
        {Object.entries(OUTCOMES).map(([value, [words]]) => (
          <option value={value}>{words}</option>
        ))}
      </select>
      {(["since", "until"] as const).map((name) => (
        <label class="inline">
          {name === "since" ? "From" : "To"}
          <input
            type="datetime-local"
            value={localTime(filter[name]).slice(0, 16)}
            onChange={(event) => set({ [name]: zonedTime(event.currentTarget.value) })}
          />
        </label>
      ))}
    </div>
  );
}

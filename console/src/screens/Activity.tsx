import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { ask, query } from "../api";
import { arrivals, connection, mergeCalls, recent } from "../live";
import { useAction, useLoad } from "../load";
import { Badge, Clock } from "../parts/Marks";
import { Empty, Refused, Show, Unreachable } from "../parts/Notice";
import { Code, Text } from "../parts/Text";
import { link, type Place } from "../router";
import { may } from "../session";
import { useStore } from "../store";
import type { Call, Partly } from "../types";
import { count, deed, outcome, subject } from "../words";
import { CallView } from "./CallView";

const PAGE = 50;
const OUTCOMES = {
  "": "Any outcome",
  started: "Running",
  pending: "Waiting",
  ok: "Completed",
  failed: "Failed",
  denied: "Denied",
};

type Filter = Partial<Record<"key" | "app" | "outcome", string>>;
type Page = { activity: Call[]; next?: number } & Partly;

function passes(call: Call, filter: Filter): boolean {
  const hasFailed = Boolean(call.exit_code) || !["ok", "started", "pending"].includes(call.outcome);
  return (
    (!filter.key || call.key === filter.key) &&
    (!filter.app || call.app === filter.app) &&
    (!filter.outcome || (filter.outcome === "failed" ? hasFailed : call.outcome === filter.outcome))
  );
}

function Filters({ filter }: { filter: Filter }): JSX.Element {
  const calls = useStore(recent);
  const set = (name: keyof Filter) => (event: JSX.TargetedEvent<HTMLInputElement | HTMLSelectElement>) =>
    location.assign(link(["activity"], { ...filter, [name]: event.currentTarget.value.trim() }));
  // These keep what is being typed, however often calls arrive.
  const field = (name: "key" | "app"): JSX.Element => (
    <>
      <input
        key={filter[name]}
        type="search"
        list={`${name}s`}
        aria-label={`Filter by ${name}`}
        placeholder={`Any ${name}`}
        defaultValue={filter[name]}
        onChange={set(name)}
      />
      <datalist id={`${name}s`}>
        {[...new Set(calls.flatMap((call) => call[name] ?? []))].sort().map((value) => (
          <option value={value} />
        ))}
      </datalist>
    </>
  );
  return (
    <div class="filters">
      {may("admin") && field("key")}
      {field("app")}
      <select aria-label="Filter by outcome" value={filter.outcome ?? ""} onChange={set("outcome")}>
        {Object.entries(OUTCOMES).map(([value, words]) => (
          <option value={value}>{words}</option>
        ))}
      </select>
    </div>
  );
}

function Row({ call, isOpen, href }: { call: Call; isOpen: boolean; href: string }): JSX.Element {
  const [tone, words] = outcome(call);
  // Most rows stay as they are while calls pour in.
  return useMemo(
    () => (
      <li>
        <a class="row call-row" href={href} aria-expanded={isOpen}>
          <Clock time={call.time} />
          <span class="who">
            <Text>{call.key ?? "no key"}</Text>
          </span>
          <span class="where">
            <Text>{call.app ?? ""}</Text>
          </span>
          <span class="what">
            <span class="deed">
              <Text>{deed(call)}</Text>
            </span>
            {!call.terminal && <Code>{subject(call).slice(0, 200)}</Code>}
          </span>
          <span class="marks">
            {call.irreversible && <Badge tone="bad">irreversible</Badge>}
            {call.change && <Badge tone="warn">changed</Badge>}
            <Badge tone={tone}>{words}</Badge>
          </span>
        </a>
        {isOpen && <CallView call={call} />}
      </li>
    ),
    [call, isOpen, href],
  );
}

// The first page, the calls that have come since, and the older pages that were asked for.
function useCalls(filter: Filter, first: Page | undefined) {
  const [known, setKnown] = useState<Call[]>([]);
  const [room, setRoom] = useState(PAGE);
  const [isAtStart, setAtStart] = useState(false);
  useEffect(() => arrivals.subscribe((news) => setKnown((old) => mergeCalls(old, news))), []);
  const all = mergeCalls(first?.activity ?? [], known).filter((call) => passes(call, filter));
  const calls = all.slice(0, room);
  useEffect(() => {
    // What has become of the first page's calls is kept too, or their old state would come back.
    const isInFirst = (call: Call): boolean => Boolean(first?.activity.some(({ id }) => id === call.id));
    if (known.length > 2 * room + PAGE) setKnown(mergeCalls(calls, known.filter(isInFirst)));
  });
  const showOlder = async (): Promise<void> => {
    const page = await ask<Page>(`activity${query({ ...filter, before: calls.at(-1)?.position })}`);
    setKnown((old) => mergeCalls(old, page.activity));
    setRoom(room + PAGE);
    setAtStart(!page.next);
  };
  return { calls, showOlder, hasOlder: all.length > room || (calls.length === room && !isAtStart) };
}

// While a row is open the list stands still, and only that call is followed.
function useOpened(id: string | undefined, calls: Call[]) {
  const frozen = useMemo(() => (id ? calls : []), [id !== undefined, calls.length > 0]);
  const [latest, setLatest] = useState<Call[]>([]);
  const loaded = useLoad(id ?? "", async (signal) =>
    id ? [await ask<Call>(`activity/${encodeURIComponent(id)}`, { signal })] : [],
  );
  useEffect(
    () =>
      arrivals.subscribe((news) =>
        setLatest((old) => mergeCalls(old, news).filter((call) => call.id === id)),
      ),
    [id],
  );
  if (!id) return { shown: calls, unseen: 0 };
  const updates = calls.filter((call) => frozen.some((old) => old.id === call.id));
  const shown = mergeCalls(frozen, [
    ...updates,
    ...(loaded.value ?? []),
    ...latest.filter((call) => call.id === id),
  ]);
  return {
    shown,
    unseen: calls.filter((call) => call.position > (frozen[0]?.position ?? 0)).length,
    refusal: loaded.refusal,
  };
}

function Calls({ filter, openId }: { filter: Filter; openId?: string }): JSX.Element {
  const isLive = useStore(connection) === "live";
  const loaded = useLoad("calls", (signal) => ask<Page>(`activity${query(filter)}`, { signal }));
  // A call may have ended between the first page and the opening of the feed.
  const wasLive = useRef(isLive);
  useEffect(() => {
    if (isLive && !wasLive.current) loaded.reload();
    wasLive.current = isLive;
  }, [isLive]);
  const { calls, showOlder, hasOlder } = useCalls(filter, loaded.value);
  const { shown, unseen, refusal } = useOpened(openId, calls);
  const older = useAction();
  const isFiltered = Object.values(filter).some(Boolean);
  return (
    <Show loaded={loaded} what="the activity">
      {(page) => (
        <>
          <Unreachable of={page} />
          <Refused refusal={refusal ?? older.refusal} />
          {unseen > 0 && (
            <a class="pill" href={link(["activity"], filter)}>
              Show {count(unseen, "newer call")}
            </a>
          )}
          {shown.length ? (
            <ul class="list">
              {shown.map((call) => (
                <Row
                  key={call.id}
                  call={call}
                  isOpen={call.id === openId}
                  href={link(call.id === openId ? ["activity"] : ["activity", call.id], filter)}
                />
              ))}
            </ul>
          ) : isFiltered ? (
            <Empty title="No call matches">
              <a href={link(["activity"])}>Show every call</a>, or wait: new ones appear as they happen.
            </Empty>
          ) : (
            <Empty title="No calls yet">
              They appear here as they happen. <a href={link(["keys"])}>Connect an agent</a> to begin.
            </Empty>
          )}
          {hasOlder && !openId && (
            <div class="actions">
              <button disabled={older.isBusy} onClick={() => older.run(showOlder)}>
                Show older calls
              </button>
            </div>
          )}
        </>
      )}
    </Show>
  );
}

export function Activity({ place }: { place: Place }): JSX.Element {
  const filter = { key: place.parameters.key, app: place.parameters.app, outcome: place.parameters.outcome };
  return (
    <>
      <div class="heading">
        <h1>Activity</h1>
        {!may("admin") && <span class="hint">This key's own calls. An admin key sees every key's.</span>}
        <Filters filter={filter} />
      </div>
      <Calls key={query(filter)} filter={filter} openId={place.path[1]} />
    </>
  );
}

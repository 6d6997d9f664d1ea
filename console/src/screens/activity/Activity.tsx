import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";

import { useAction } from "../../action";
import { ask, query } from "../../api";
import { deed, subject, verdict } from "../../calls";
import { arrivals, connection, mergeCalls } from "../../live";
import { useLoad } from "../../load";
import { Opens } from "../../parts/Dialog";
import { Badge, Clock } from "../../parts/Marks";
import { Empty, Refused, Show, Unreachable } from "../../parts/Notice";
import { Code, Text } from "../../parts/Text";
import { link, type Place } from "../../router";
import { may, session } from "../../session";
import { useStore } from "../../store";
import type { Call, Partly } from "../../types";
import { count } from "../../words";
import { CallView } from "./CallView";
import { Filters, passes, type Filter } from "./Filters";
import { UndoAll } from "./UndoAll";

const PAGE = 50;

type Page = { activity: Call[]; next?: number } & Partly;

function Effect({ call }: { call: Call }): JSX.Element | null {
  if (call.change ?? call.later_change)
    return call.undone ? <Badge tone="quiet">undone</Badge> : <Badge tone="warn">changed</Badge>;
  return call.unrecorded ? <Badge tone="warn">unrecorded</Badge> : null;
}

function Row({ call, isOpen, href }: { call: Call; isOpen: boolean; href: string }): JSX.Element {
  const [tone, words] = verdict(call);
  const row = useRef<HTMLLIElement>(null);
  useEffect(() => void (isOpen && row.current?.scrollIntoView({ block: "nearest" })), [isOpen]);
  // Most rows stay as they are while calls pour in.
  return useMemo(
    () => (
      <li ref={row}>
        {" "}
        <a class="row call-row" href={href} aria-expanded={isOpen}>
          <Clock time={call.time} />
          <span class="who">
            <Text>{call.key ?? call.ended_key ?? "no key"}</Text>
          </span>
          <span class="where">
            <Text>{call.app ?? ""}</Text>
          </span>
          <span class="what">
            <span class="deed">
              <Text>{deed(call)}</Text>
            </span>
            <Code>{subject(call).slice(0, 200)}</Code>
          </span>
          <span class="marks">
            {call.irreversible && <Badge tone="bad">irreversible</Badge>}
            <Effect call={call} />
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
  // The gateway knows an app under its earlier names too, so its choice of apps stands.
  const names = useRef(new Set<string | undefined>()).current;
  for (const call of first?.activity ?? []) names.add(call.app);
  const all = mergeCalls(first?.activity ?? [], known).filter((call) =>
    passes(call, names.has(call.app) ? { ...filter, app: undefined } : filter),
  );
  const calls = all.slice(0, room);
  useEffect(() => {
    // What has become of the first page's calls is kept too, or their old state would come back.
    const isInFirst = (call: Call): boolean => Boolean(first?.activity.some(({ id }) => id === call.id));
    if (known.length > 2 * room + PAGE) setKnown(mergeCalls(calls, known.filter(isInFirst)));
  });
  const showOlder = async (): Promise<void> => {
    const page = await ask<Page>(`activity${query({ ...filter, before: calls.at(-1)?.position })}`);
    for (const call of page.activity) names.add(call.app);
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
  const { key, app, outcome, since, until } = place.parameters;
  const filter = { key, app, outcome, since, until };
  const actor = may("admin") ? key : session.value.key?.name;
  return (
    <>
      <div class="heading">
        <h1>Activity</h1>
        {!may("admin") && <span class="hint">This key's own calls. An admin key sees every key's.</span>}
        {actor && may("write") && (
          <Opens label="Undo all since…" look="danger aside" title={`Undo all that ${actor} changed?`} isWide>
            <UndoAll actor={actor} since={since} />
          </Opens>
        )}
      </div>
      <Filters filter={filter} />
      <Calls key={query(filter)} filter={filter} openId={place.path[1]} />
    </>
  );
}

// What is followed for as long as a key is signed in: the feed of calls, and the approvals that wait.
import { ask, send } from "./api";
import { pause } from "./load";
import { may, session } from "./session";
import { Store } from "./store";
import type { Approval, Call, Partly } from "./types";

const KEPT = 200;
const LONGEST_SILENCE = 30;
// A browser opens six connections to a host, for all its tabs. So only the tabs that were used last
// keep their feeds open. The others catch up now and then, while they are on the screen.
const OPEN_FEEDS = 2;
const CATCH_UP_MS = 300;
const tab = Math.random();
const newerTabs = new Set<unknown>();
const mayStayOpen = (): boolean => newerTabs.size < OPEN_FEEDS && !document.hidden;

export const connection = new Store<"connecting" | "live" | "lost">("connecting");
/** The calls that began or changed since it was last set. */
export const arrivals = new Store<Call[]>([]);
/** The latest calls, newest first. */
export const recent = new Store<Call[]>([]);
export const waiting = new Store<({ approvals: Approval[] } & Partly) | undefined>(undefined);

/** The approvals whose grants are in force. */
export const grants = new Store<Approval[]>([]);

/** Newest first, with the later revision of a call that is in both. */
export function mergeCalls(known: Call[], news: Call[]): Call[] {
  const byId = new Map(known.map((call) => [call.id, call]));
  for (const call of news) {
    if (call.revision > (byId.get(call.id)?.revision ?? 0)) byId.set(call.id, call);
  }
  return [...byId.values()].sort((a, b) => b.position - a.position);
}

let requests = 0;

/** One request is under way at a time, and it is repeated if more were wanted meanwhile. */
export async function refreshWaiting(): Promise<void> {
  if (!may("admin") || requests++) return;
  do {
    requests = 1;
    const { secret } = session.value;
    // A failure shows as a lost connection, and the next round asks again.
    const signal = AbortSignal.timeout(LONGEST_SILENCE * 1000);
    const [answer, granted] = await Promise.all(
      ["", "?state=granted"].map((state) =>
        ask<typeof waiting.value>(`approvals${state}`, { signal }).catch(() => undefined),
      ),
    );
    if (granted && secret === session.value.secret) grants.set(granted.approvals);
    if (answer && secret === session.value.secret) waiting.set(answer);
  } while (requests > 1 && may("admin"));
  requests = 0;
}

let unshown: Call[] = [];

function show(): void {
  const calls = unshown;
  unshown = [];
  recent.set(mergeCalls(recent.value, calls).slice(0, KEPT));
  arrivals.set(calls);
}

// A busy agent makes hundreds of calls a second, and the page must not take its processor.
function take(call: Call): void {
  if (!unshown.length) setTimeout(show, arrivals.value.length > 20 ? 1000 : 100);
  unshown.push(call);
}

// EventSource cannot send a key, so the stream is read here. `cursor` is kept across connections.
async function readFeed(cursor: { id?: string }, signal: AbortSignal): Promise<void> {
  const silent = new AbortController();
  const giveUp = (): number => setTimeout(() => silent.abort(), LONGEST_SILENCE * 1000);
  let watchdog = giveUp();
  const response = await send("activity", {
    headers: { Accept: "text/event-stream", ...(cursor.id && { "Last-Event-ID": cursor.id }) },
    signal: AbortSignal.any([signal, silent.signal]),
  });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  if (connection.value !== "live") {
    connection.set("live");
    void refreshWaiting();
  }
  const turn = setInterval(() => mayStayOpen() || void reader?.cancel().catch(() => undefined), CATCH_UP_MS);
  void reader?.closed.catch(() => undefined).finally(() => clearInterval(turn));
  for (let rest = "", piece; (piece = (await reader?.read())?.value) !== undefined;) {
    clearTimeout(watchdog);
    watchdog = giveUp();
    const events = (rest + piece).split("\n\n");
    rest = events.pop() ?? "";
    const calls = events.flatMap((event) => {
      const [id = "", data] = event.split("\n");
      cursor.id = id.slice("id: ".length);
      return data ? [JSON.parse(data.slice("data: ".length)) as Call] : [];
    });
    calls.forEach(take);
    if (calls.some((call) => call.approval === call.id)) void refreshWaiting();
  }
}

async function followFeed(signal: AbortSignal): Promise<void> {
  const cursor = {};
  while (!signal.aborted) {
    const hasFailed = document.hidden ? false : await readFeed(cursor, signal).then(mayStayOpen, () => true);
    if (hasFailed && !signal.aborted) connection.set("lost");
    await pause(1);
  }
}

function takeTurns(signal: AbortSignal): void {
  const tabs = new BroadcastChannel("sidebox feeds");
  const claim = (): void => {
    newerTabs.clear();
    tabs.postMessage(tab);
  };
  tabs.onmessage = (event) => newerTabs.add(event.data);
  addEventListener("focus", claim, { signal });
  signal.addEventListener("abort", () => tabs.close());
  claim();
}

/** Returns what stops it, and forgets all that this key saw. */
export function goLive(): () => void {
  const leaving = new AbortController();
  const approvals = setInterval(() => void refreshWaiting(), 10_000);
  const unsubscribe = connection.subscribe((state) => {
    if (state !== "live") return;
    // After the feed has opened, so that no call falls between the two.
    ask<{ activity: Call[] }>("activity", { signal: leaving.signal }).then(
      (page) => recent.set(mergeCalls(recent.value, page.activity).slice(0, KEPT)),
      () => undefined,
    );
  });
  takeTurns(leaving.signal);
  void followFeed(leaving.signal);
  return () => {
    leaving.abort();
    unsubscribe();
    clearInterval(approvals);
    unshown = [];
    recent.set([]);
    waiting.set(undefined);
    grants.set([]);
    connection.set("connecting");
  };
}

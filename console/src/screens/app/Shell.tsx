// A shell on a terminal, over the WebSocket of docs/api.md.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { ask, exactly } from "../../api";
import { asRefusal } from "../../load";
import { Advice } from "../../parts/Advice";
import { Empty, NeedsKey } from "../../parts/Notice";
import { Screen, type Terminal } from "../../parts/Screen";

import { may } from "../../session";
import { sentence } from "../../words";
import type { TabProps } from "./tab";

const SHELL = 'exec "$(command -v bash || echo sh)"';
const STDIN = 0;
const PIECE = 64 * 1024;
const PLACES: Record<string, string> = {
  sandbox: "A toolbox with the app's localhost and volumes, but not its processes.",
  app: "The app's own programs, user and variables, as with docker exec.",
  debugger: "The toolbox among the app's processes, for strace or lsof.",
  "rescue container": "The toolbox with the app's volumes, while the app is down.",
};

interface Message {
  type: string;
  exit_code?: number;
  error?: { code: string; message: string; advice?: { id: string; cause: string } };
}

interface Status {
  text: string;
  remedy?: string;
  hasEnded?: boolean;
}

function statusOf({ type, exit_code, error }: Message): Status | undefined {
  if (type === "pending") return { text: "This key needs approval, so the shell waits for an admin." };
  if (type === "started")
    return { text: "Connected. What it shows is recorded. Shift+Tab leaves the terminal." };
  if (type === "exit") return { text: `The shell has ended, with exit code ${exit_code}.`, hasEnded: true };
  if (error?.code === "sandbox_restarted")
    return { text: "The shell has ended, since the app was stopped or recreated.", hasEnded: true };
  return (
    error && {
      text: sentence(error.advice?.cause ?? error.message),
      remedy: error.advice?.id,
      hasEnded: true,
    }
  );
}

function passInput(terminal: Terminal, socket: WebSocket): void {
  const resize = (): void =>
    socket.send(JSON.stringify({ type: "resize", columns: terminal.cols, rows: terminal.rows }));
  terminal.onData((text) => {
    const bytes = new TextEncoder().encode(text);
    for (let at = 0; at < bytes.length && socket.readyState === WebSocket.OPEN; at += PIECE) {
      socket.send(Uint8Array.from([STDIN, ...bytes.subarray(at, at + PIECE)]));
    }
  });
  terminal.onResize(() => socket.readyState === WebSocket.OPEN && resize());
  resize();
  terminal.focus();
}

async function attach(
  terminal: Terminal,
  target: object,
  leaving: AbortSignal,
  tell: (status: Status) => void,
): Promise<void> {
  const { ticket } = await ask<{ ticket: string }>("tickets", { body: {}, signal: leaving });
  const socket = new WebSocket(
    new URL(`v1/stream?ticket=${ticket}`, document.baseURI).href.replace(/^http/, "ws"),
  );
  const first = {
    ...exactly(target),
    command: SHELL,
    tty: true,
    timeout_seconds: 0,
    env: ["TERM=xterm-256color"],
  };
  socket.binaryType = "arraybuffer";
  socket.onopen = () =>
    socket.send(JSON.stringify({ ...first, columns: terminal.cols, rows: terminal.rows }));
  socket.onclose = () =>
    tell({
      text: "The connection was lost, which ends the shell. A proxy must pass WebSockets on.",
      hasEnded: true,
    });
  socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
    if (typeof data !== "string") return terminal.write(new Uint8Array(data, 1));
    const message = JSON.parse(data) as Message;
    const status = statusOf(message);
    if (message.type === "started") passInput(terminal, socket);
    if (status?.hasEnded) socket.onclose = null;
    if (status) tell(status);
  };
  leaving.onabort = () => {
    socket.onclose = socket.onmessage = null;
    socket.close();
  };
}

function placesFor({ isDown, inspected }: TabProps): string[] {
  if (isDown || inspected?.state === "restarting") return ["rescue container"];
  return may("operate") ? ["sandbox", "app", "debugger"] : ["sandbox"];
}

export function Shell(props: TabProps): JSX.Element {
  const [chosen, setChosen] = useState(props.place.parameters.in);
  const [irreversible, setIrreversible] = useState(false);
  const [round, setRound] = useState(0);
  const [status, setStatus] = useState<Status>({ text: "", hasEnded: true });
  const places = placesFor(props);
  const where = places.find((name) => name === chosen) ?? places[0] ?? "";
  const onOpen = (terminal: Terminal): (() => void) => {
    const leaving = new AbortController();
    const target = {
      app: props.app,
      irreversible,
      ...(where.startsWith("rescue") ? { rescue: true } : { in: where }),
    };
    attach(terminal, target, leaving.signal, setStatus).catch((thrown) =>
      setStatus({ text: sentence(asRefusal(thrown).message), hasEnded: true }),
    );
    return () => leaving.abort();
  };
  const open = (): void => {
    setStatus({ text: "Connecting…" });
    setRound(round + 1);
  };
  if (!may("write")) return <NeedsKey scope="write" to="open a terminal" />;
  return (
    <>
      {round ? (
        <Screen key={round} isLive onOpen={onOpen} />
      ) : (
        <Empty title={`A shell in the ${where}`}>
          {PLACES[where]} It stays open until you leave this app's page.
        </Empty>
      )}
      <div class="actions">
        {status.hasEnded && (
          <>
            <button class="primary" onClick={open}>
              Open a terminal
            </button>
            {places.length > 1 && (
              <select
                aria-label="Where"
                value={where}
                onChange={(event) => setChosen(event.currentTarget.value)}
              >
                {places.map((name) => (
                  <option value={name}>in the {name}</option>
                ))}
              </select>
            )}
            <label class="inline">
              <input type="checkbox" checked={irreversible} onChange={() => setIrreversible(!irreversible)} />
              Allow what cannot be undone
            </label>
          </>
        )}
        <span class="hint" role="status">
          <Advice remedy={status.remedy}>{status.text}</Advice>
        </span>
      </div>
    </>
  );
}

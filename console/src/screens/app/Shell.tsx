// A shell on a terminal, over the WebSocket of docs/api.md.
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { ask } from "../../api";
import { asRefusal } from "../../load";
import { Empty, NeedsKey } from "../../parts/Notice";
import { Screen, type Terminal } from "../../parts/Screen";
import { Text } from "../../parts/Text";
import { link } from "../../router";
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
};

interface Message {
  type: string;
  exit_code?: number;
  error?: { message: string };
}

interface Status {
  text: string;
  hasEnded?: boolean;
}

function statusOf({ type, exit_code, error }: Message): Status | undefined {
  if (type === "pending") return { text: "This key needs approval, so the shell waits for an admin." };
  if (type === "started")
    return { text: "Connected. What it shows is recorded. Shift+Tab leaves the terminal." };
  if (type === "exit") return { text: `The shell has ended, with exit code ${exit_code}.`, hasEnded: true };
  return error && { text: sentence(error.message), hasEnded: true };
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
  const first = { ...target, command: SHELL, tty: true, timeout_seconds: 0, env: ["TERM=xterm-256color"] };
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

function Session({ app, where }: { app: string; where: string }): JSX.Element {
  const [round, setRound] = useState(0);
  const [status, setStatus] = useState<Status>({ text: "", hasEnded: true });
  const onOpen = (terminal: Terminal): (() => void) => {
    const leaving = new AbortController();
    attach(terminal, { app, in: where }, leaving.signal, setStatus).catch((thrown) =>
      setStatus({ text: sentence(asRefusal(thrown).message), hasEnded: true }),
    );
    return () => leaving.abort();
  };
  const open = (): void => {
    setStatus({ text: "Connecting…" });
    setRound(round + 1);
  };
  return (
    <>
      {round ? (
        <Screen key={round} isLive onOpen={onOpen} />
      ) : (
        <Empty title={`A shell in the ${where}`}>{PLACES[where]} It ends when you leave this tab.</Empty>
      )}
      <div class="actions">
        {status.hasEnded && (
          <button class="primary" onClick={open}>
            Open a terminal
          </button>
        )}
        <span class="hint" role="status">
          <Text>{status.text}</Text>
        </span>
      </div>
    </>
  );
}

export function Shell({ app, place }: TabProps): JSX.Element {
  const where = Object.keys(PLACES).find((name) => name === place.parameters.in) ?? "sandbox";
  if (!may("write")) return <NeedsKey scope="write" to="open a terminal" />;
  return (
    <>
      {may("operate") && (
        <div class="actions">
          <label class="inline">
            Open it in
            <select
              value={where}
              onChange={(event) => location.assign(link(place.path, { in: event.currentTarget.value }))}
            >
              {Object.keys(PLACES).map((name) => (
                <option value={name}>the {name}</option>
              ))}
            </select>
          </label>
        </div>
      )}
      <Session key={where} app={app} where={where} />
    </>
  );
}

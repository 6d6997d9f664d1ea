// Starting, stopping and signalling an app, as the content of a dialog.
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { act } from "../act";
import type { Ending } from "../types";
import { Deed } from "./Dialog";
import { Ended } from "./Ended";

const ACTIONS: Record<string, [confirm: string, what: string] | undefined> = {
  start: ["Start it", "This starts the app, and waits until it is ready."],
  stop: ["Stop it", "The app gets its stop signal, and its jobs end. It stays down until it is started."],
  restart: ["Restart it", "The app is down for a moment. Its jobs end, and its tmpfs mounts are emptied."],
  signal: ["Send it", "Many servers read their configuration again on HUP, with no downtime. Others exit."],
  connect: ["Connect it", "The app joins that network until it is recreated."],
  disconnect: ["Disconnect it", "The app leaves that network until it is recreated."],
};

export function Control({
  action,
  ...given
}: {
  app: string;
  action: string;
  network?: string;
}): JSX.Element {
  const [signal, setSignal] = useState(action === "signal" ? "HUP" : undefined);
  const [confirm = action, what] = ACTIONS[action] ?? [];
  return (
    <Deed
      confirm={confirm}
      isHarmful={["stop", "disconnect"].includes(action)}
      work={(tell) =>
        act<Ending>("control_app", { ...given, action, signal, reason: "from the console" }, tell)
      }
      ending={(result) => <Ended result={result} isStop={action === "stop"} />}
    >
      <p>{what}</p>
      {signal && (
        <label class="inline">
          Signal
          <select value={signal} onChange={(event) => setSignal(event.currentTarget.value)}>
            {["HUP", "USR1", "USR2", "INT", "QUIT", "TERM", "WINCH"].map((name) => (
              <option>{name}</option>
            ))}
          </select>
        </label>
      )}
    </Deed>
  );
}

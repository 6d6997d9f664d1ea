// How an app came out of a control, a configure or a restore.
import type { JSX } from "preact";

import type { Ending } from "../types";
import { sentence, type Tone } from "../words";
import { Advice } from "./Advice";
import { Block, Text } from "./Text";

function headline(
  { app = "The app", state, ready, rolled_back, rehearsal, exit_code }: Ending,
  isStop: boolean,
): [Tone, string] {
  if (rehearsal?.ready === false)
    return ["bad", "It did not become ready on a clone, so the real app was not touched."];
  if (rolled_back) return ["bad", `${app} did not become ready, so this was rolled back.`];
  if (isStop) return ["good", `${app} has stopped.`];
  if (ready) return ["good", `${app} is ready.`];
  if (state === "exited") return ["bad", `${app} has exited with code ${exit_code}.`];
  const now = `${app} is ${state}`;
  return ready === false
    ? ["bad", `${now}, and not ready.`]
    : ["warn", `${now}. Whether it is ready cannot be told.`];
}

export function Ended({ result, isStop = false }: { result: Ending; isStop?: boolean }): JSX.Element {
  const [tone, words] = headline(result, isStop);
  const { check, error, logs, note } = {
    ...result,
    ...(result.rehearsal?.ready === false && result.rehearsal),
  };
  const answer = check?.http_status ? `HTTP ${check.http_status}` : check?.error;
  return (
    <>
      <p class={`notice ${tone}`} role="status">
        <Text>
          {[words, answer && `Its check gave: ${answer}.`, error && sentence(error)]
            .filter(Boolean)
            .join(" ")}
        </Text>
      </p>
      {logs && <Block>{logs}</Block>}
      {note && (
        <p class="hint">
          <Advice app={result.app}>{note.replace("The app is not ready. ", "")}</Advice>
        </p>
      )}
    </>
  );
}

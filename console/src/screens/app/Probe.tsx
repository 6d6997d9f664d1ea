// Tries a URL or a port from the app's own network.
import type { JSX } from "preact";

import { useAction } from "../../action";
import { ask, exactly } from "../../api";
import { Advice } from "../../parts/Advice";
import { Facts } from "../../parts/Facts";
import { Refused } from "../../parts/Notice";
import { Block, Text } from "../../parts/Text";
import type { TabProps } from "./tab";

interface Probed {
  reachable: boolean;
  failed_stage: string | null;
  error?: string;
  hint?: string;
  connected_to?: string;
  http_status?: number;
  body?: string;
  timings_ms?: Record<string, number>;
  certificate?: { subject: string; not_after: string; problem?: string };
}

function Answer({ probed }: { probed: Probed }): JSX.Element {
  const { reachable, failed_stage, error, hint, http_status, body, certificate } = probed;
  const took = Object.values(probed.timings_ms ?? {}).reduce((sum, each) => sum + each, 0);
  return (
    <>
      <p class={`notice ${reachable && (http_status ?? 0) < 400 ? "good" : "bad"}`} role="status">
        <Text>
          {!reachable
            ? `It fails at ${failed_stage?.toUpperCase()}: ${error}`
            : http_status
              ? `It answers with HTTP ${http_status}.`
              : "It connects."}
        </Text>
      </p>
      {hint && (
        <p class="hint">
          <Advice>{hint}</Advice>
        </p>
      )}
      {body && <Block>{body}</Block>}
      <Facts
        of={{
          Address: probed.connected_to,
          Took: `${took.toFixed(1)} ms`,
          Certificate: certificate && `${certificate.subject}, until ${certificate.not_after}`,
          Problem: certificate?.problem,
        }}
      />
    </>
  );
}

export function Probe({ app, inspected, isDown }: TabProps): JSX.Element | null {
  const { run, isBusy, result, refusal } = useAction<Probed>();
  const listener = inspected?.listeners?.find(
    ({ owner, protocol, address }) => owner === "app" && protocol === "tcp" && address !== "127.0.0.11",
  );
  const usual = `http://localhost:${inspected?.ports[0]?.port ?? listener?.port ?? 80}/`;
  const submit = (event: JSX.TargetedSubmitEvent<HTMLFormElement>): void => {
    const target = new FormData(event.currentTarget).get("target") || usual;
    event.preventDefault();
    run(() => ask("tools/sandbox_check_connectivity", { body: exactly({ app, target }) }));
  };
  if (isDown) return null;
  return (
    <section>
      <h2>Probe</h2>
      <form class="actions" onSubmit={submit}>
        <input
          class="grow"
          name="target"
          aria-label="A URL or host:port, as the app sees it"
          placeholder={usual}
          autocapitalize="off"
        />
        <button disabled={isBusy}>Probe</button>
      </form>
      <Refused refusal={refusal} />
      {result && <Answer probed={result} />}
    </section>
  );
}

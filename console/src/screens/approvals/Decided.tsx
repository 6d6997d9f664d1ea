// A request that no longer waits: which it was, what became of it, and how its call went.
import type { JSX } from "preact";
import { useEffect } from "preact/hooks";

import { ask } from "../../api";
import { isRunning, verdict } from "../../calls";
import { arrivals } from "../../live";
import { useLoad } from "../../load";
import { Advice } from "../../parts/Advice";
import { Badge } from "../../parts/Marks";
import { Code, Text } from "../../parts/Text";
import { link } from "../../router";
import type { Approval, Call } from "../../types";
import { sentence } from "../../words";
import { wish } from "./wish";

function useCall(id: string): Call | undefined {
  const { value, reload } = useLoad(id, (signal) => ask<Call>(`activity/${id}`, { signal }));
  useEffect(() => arrivals.subscribe((calls) => calls.some((call) => call.id === id) && reload()), [id]);
  return value;
}

export function Decided({ approval }: { approval: Approval }): JSX.Element {
  const { id, key, app, state, decided_by, message, command, path } = approval;
  const found = useCall(id);
  const call = state === "approved" && found?.outcome !== "pending" ? found : undefined;
  const [tone, result] = call ? verdict(call) : [];
  const end = `${state === "expired" ? "has" : "was"} ${state}${decided_by ? ` by ${decided_by}` : message ? `, since ${message}` : ""}`;
  return (
    <div class={`notice decided ${tone ?? ""}`} role="status">
      <div>
        <Text>{`The request by ${key} to ${wish(approval)} on ${app} ${end}. `}</Text>
        {tone && result && <Badge tone={tone}>{result}</Badge>}
        {(command ?? path) && (
          <div class="what">
            <Code>{(command ?? path ?? "").slice(0, 200)}</Code>
          </div>
        )}
        {call?.error && !isRunning(call) && <Advice app={app}>{sentence(call.error)}</Advice>}
      </div>
      <a href={link(["activity", id])}>See the call</a>
    </div>
  );
}

import type { JSX } from "preact";

import type { Difference } from "../types";
import { Code, Text } from "./Text";

/** Those that are not known are left out. */
export function Facts({ of }: { of: Record<string, string | undefined> }): JSX.Element {
  return (
    <dl class="facts">
      {Object.entries(of).map(
        ([name, value]) =>
          value && (
            <div>
              <dt>{name}</dt>
              <dd>
                <Text>{value}</Text>
              </dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** The long IDs of an image are shown only if its name has stayed the same. */
export function Differences({ of }: { of: Difference[] }): JSX.Element {
  const hidden = ["image_digest", ...(of.some(({ field }) => field === "image") ? ["image_id"] : [])];
  const namesApps = of.some(({ app }) => app !== of[0]?.app);
  return (
    <ul class="differences">
      {of
        .filter(({ field }) => !hidden.includes(field))
        .map(({ app, field, from, to }) => (
          <li>
            <Code>{namesApps ? `${app} ${field}` : field}</Code>
            <del>{from === null ? "not set" : <Code>{from}</Code>}</del>
            <span aria-label="becomes" role="img">
              →
            </span>
            <ins>{to === null ? "not set" : <Code>{to}</Code>}</ins>
          </li>
        ))}
    </ul>
  );
}

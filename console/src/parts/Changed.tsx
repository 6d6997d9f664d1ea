// A change in a line.
import type { JSX } from "preact";

import type { Change } from "../types";
import { Code } from "./Text";

export function Changed({ change }: { change: Change }): JSX.Element {
  const fields = change.differences?.map(({ field }) => field).filter((field) => !field.startsWith("image_"));
  return (
    <span class="what">
      {!change.command && <span class="deed">{change.undoes ? "Undo" : fields ? "Configure" : "Write"}</span>}
      <Code>{change.command ?? change.path ?? (fields ?? change.paths).join(" ")}</Code>
    </span>
  );
}

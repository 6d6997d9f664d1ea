import type { JSX } from "preact";

import { act } from "../act";
import type { Ending, Snapshot } from "../types";
import { Advice } from "./Advice";
import { Deed, Opens } from "./Dialog";
import { When } from "./Marks";
import { Text } from "./Text";

export function Restore({ label, snapshot }: { label: string; snapshot: Snapshot }): JSX.Element {
  const { snapshot_id, apps, time } = snapshot;
  return (
    <Opens label={label} title="Put this snapshot's data back?">
      <Deed
        confirm="Restore the data"
        isHarmful
        work={(tell) =>
          act<Ending>("snapshot", { action: "restore", snapshot_id, reason: "from the console" }, tell)
        }
        ending={({ note }) => (
          <p class="notice good" role="status">
            <Advice>{note ?? ""}</Advice>
          </p>
        )}
      >
        <p>
          This stops <Text>{apps.join(", ")}</Text>, puts back the data of <When time={time} />, and starts
          them again. What is there now goes into a new snapshot first.
        </p>
      </Deed>
    </Opens>
  );
}

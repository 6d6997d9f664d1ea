// The snapshot or the clone that a request names by its ID, and what would be done with it.
import type { JSX } from "preact";

import { read } from "../../api";
import { useLoad } from "../../load";
import { When } from "../../parts/Marks";
import { Show } from "../../parts/Notice";
import { Code, Text } from "../../parts/Text";
import type { Approval, Clone, Snapshot } from "../../types";
import { size } from "../../words";

function Described({ copy, isRestore }: { copy: Snapshot | Clone; isRestore: boolean }): JSX.Element {
  const apps = Object.values(copy.apps).join(", ");
  return (
    <p class="notice warn">
      <span>
        <Text>{`This is of ${apps}, has ${size(copy.size_bytes)}, and was made by ${copy.key} `}</Text>
        <When time={copy.time} />
        {copy.reason && <Text>{`, for “${copy.reason}”`}</Text>}.{" "}
        {isRestore && "mounts" in copy ? (
          <>
            Its apps are stopped, <Code>{[...new Set(copy.mounts.map(({ path }) => path))].join(" ")}</Code>{" "}
            goes back to that time, and they are started again. What is there now goes into a new snapshot
            first.
          </>
        ) : (
          "Its data goes for good."
        )}
      </span>
    </p>
  );
}

export function NamedCopy({
  approval: { id, action },
  kind,
  copyId,
}: {
  approval: Approval;
  kind: string;
  copyId: unknown;
}): JSX.Element {
  const loaded = useLoad(
    id,
    (signal) => read<Record<string, (Snapshot | Clone)[]>>(kind, { action: "list" }, signal),
    3,
  );
  return (
    <Show loaded={loaded} what={`the ${kind}`}>
      {(listed) => {
        const copy = listed[`${kind}s`]?.find(
          (each) => ("snapshot_id" in each ? each.snapshot_id : each.clone_id) === copyId,
        );
        return copy ? (
          <Described copy={copy} isRestore={action === "restore"} />
        ) : (
          <p class="notice warn" role="status">
            If you approve it now, it will probably fail: this key sees no such {kind}.
          </p>
        );
      }}
    </Show>
  );
}

import type { JSX } from "preact";
import { reveal } from "./Text";

interface Line {
  kind: "file" | "hunk" | "added" | "removed" | "same" | "remark";
  text: string;
  number?: number;
}

// A hunk's head counts its lines. Only by that can a line that reads "--- x" be told from a file's name.
function readDiff(diff: string): Line[] {
  const lines: Line[] = [];
  let [oldAt, oldLeft, newAt, newLeft] = [0, 0, 0, 0];
  let oldName = "";
  for (const text of diff.split("\n").filter(Boolean)) {
    const head = /^@@ -(\d+),(\d+) \+(\d+),(\d+) @@/.exec(text);
    if ((oldLeft > 0 || newLeft > 0) && "+- ".includes(text.charAt(0))) {
      const kind = text.startsWith("+") ? "added" : text.startsWith("-") ? "removed" : "same";
      lines.push({ kind, text, number: kind === "removed" ? oldAt : newAt });
      if (kind !== "added") [oldAt, oldLeft] = [oldAt + 1, oldLeft - 1];
      if (kind !== "removed") [newAt, newLeft] = [newAt + 1, newLeft - 1];
    } else if (head) {
      [oldAt = 0, oldLeft = 0, newAt = 0, newLeft = 0] = head.slice(1).map(Number);
      if (lines.at(-1)?.kind !== "file") lines.push({ kind: "hunk", text: "⋯" });
    } else if (text.startsWith("--- ")) {
      oldName = text.slice("--- a".length);
    } else if (text.startsWith("+++ ")) {
      const name = text.slice("+++ b".length);
      lines.push({
        kind: "file",
        text: name === "dev/null" ? `${oldName} (deleted)` : oldName === "dev/null" ? `${name} (new)` : name,
      });
    } else {
      lines.push({ kind: "remark", text: text.replace(/^[#\\] /, "") });
    }
  }
  return lines;
}

export function Diff({ diff, isRelative }: { diff: string; isRelative?: boolean }): JSX.Element {
  return (
    <div class="diff" role="group" aria-label="Diff">
      {readDiff(diff).map(({ kind, text, number }) => (
        <div class={kind}>
          {kind !== "file" && <span class="number">{number}</span>}
          <span>{reveal(kind === "file" && isRelative ? text.slice(1) : text)}</span>
        </div>
      ))}
    </div>
  );
}

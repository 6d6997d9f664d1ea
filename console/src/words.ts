// Figures, times and calls, as a person reads them.
import type { Call } from "./types";

export type Tone = "good" | "warn" | "bad" | "busy" | "quiet";

export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const figure = bytes / 1024 ** power;
  return `${Number(figure.toFixed(figure < 10 ? 1 : 0))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds: number): string {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/** The gateway's messages begin in lower case, and have no full stop. */
export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}

const DEEDS: Record<string, string | undefined> = {
  sandbox_exec_command: "Run",
  stream: "Run",
  copy_in: "Copy to",
  copy_out: "Copy from",
  forward: "Forward to",
  sandbox_write_file: "Write",
  sandbox_edit_file: "Edit",
  sandbox_read_file: "Read",
  sandbox_control_app: "Control",
  sandbox_inspect_app: "Inspect",
  sandbox_check_connectivity: "Probe",
  sandbox_list_processes: "Processes",
  sandbox_read_logs: "Logs",
};

export function deed(call: Pick<Call, "tool" | "terminal">): string {
  const name = (call.tool ?? "request").replace(/^sandbox_/, "").replaceAll("_", " ");
  return call.terminal
    ? "Terminal"
    : (DEEDS[call.tool ?? ""] ?? name.charAt(0).toUpperCase() + name.slice(1));
}

export function subject(call: Call): string {
  const decided = call.approval !== call.id && !call.decided_by ? call.approval : undefined;
  return call.command ?? call.path ?? call.target ?? call.action ?? call.change_id ?? decided ?? "";
}

export function outcome(call: Call): [Tone, string] {
  if (call.outcome === "started") return ["busy", "running"];
  if (call.outcome === "pending") return ["warn", "waiting"];
  if (call.left_running) return ["quiet", "left running"];
  if (call.outcome === "ok") return call.exit_code ? ["bad", `exit ${call.exit_code}`] : ["good", "ok"];
  const isQuiet = ["cancelled", "withdrawn", "expired"].includes(call.outcome);
  return [isQuiet ? "quiet" : "bad", call.outcome.replaceAll("_", " ")];
}

// A call, as a person reads it.
import type { Call } from "./types";
import { capital, spaced, type Tone } from "./words";

export const SHELL = "(shell)";

const DEEDS: Record<string, string | undefined> = {
  sandbox_exec_command: "Run",
  stream: "Run",
  copy_in: "Copy to",
  copy_out: "Copy from",
  forward: "Forward to",
  sandbox_write_file: "Write",
  sandbox_edit_file: "Edit",
  sandbox_read_file: "Read",
  sandbox_configure_app: "Configure",
  sandbox_inspect_app: "Inspect",
  sandbox_check_connectivity: "Probe",
  sandbox_list_processes: "Processes",
  sandbox_read_logs: "Logs",
};

export function deed(call: Pick<Call, "tool" | "terminal" | "action" | "command" | "dry_run">): string {
  if (call.terminal || call.command === SHELL) return "Terminal";
  if (call.dry_run) return "Plan";
  if (call.tool === "sandbox_control_app" && call.action) return capital(call.action);
  return DEEDS[call.tool ?? ""] ?? capital(spaced((call.tool ?? "request").replace(/^sandbox_/, "")));
}

const SETTINGS =
  "image env unset_env memory cpus pids shm_size open_files command healthcheck volumes networks".split(" ");

function settingsOf(call: Call): string {
  const given = Object.entries(call).filter(([name]) => SETTINGS.includes(name));
  return given.map(([name, value]) => `${name} ${String(value)}`).join(", ") || "an earlier revision";
}

export function subject(call: Call): string {
  if (call.tool === "sandbox_configure_app") return settingsOf(call);
  if (call.tool === "sandbox_control_app") return call.signal ?? call.network ?? "";
  if (call.command === SHELL) return "";
  const decided = call.approval !== call.id && !call.decided_by ? call.approval : undefined;
  const undone = call.change_id && (call.paths?.length ? call.paths.join(" ") : call.change_id);
  return call.command ?? call.path ?? call.target ?? call.action ?? undone ?? decided ?? "";
}

export function isRunning(call: Call): boolean {
  return call.outcome === "started" || Boolean(call.left_running);
}

export function mayHaveChanged(call: Call): boolean {
  return Boolean(call.change ?? call.later_change ?? call.unrecorded);
}

function shortfall(call: Call): string | undefined {
  if (call.lost) return "lost";
  if (call.timed_out) return "timed out";
  if (call.rolled_back) return "rolled back";
  if (call.ready === false) return "not ready";
  if (call.reachable === false) return "not reached";
  return call.exit_code ? `exit ${call.exit_code}` : undefined;
}

/** `outcome` is only that of the call, which can be ok though nothing has worked. */
export function verdict(call: Call): [Tone, string] {
  if (isRunning(call)) return ["busy", "running"];
  if (call.outcome === "pending") return ["warn", "waiting"];
  if (call.terminal && !call.failed) return ["quiet", "closed"];
  if (call.outcome === "ok" && call.failed) return ["bad", shortfall(call) ?? "failed"];
  if (call.outcome === "ok")
    return (call.http_status ?? 0) >= 400 ? ["warn", `HTTP ${call.http_status}`] : ["good", "ok"];
  // Its job went on without it.
  if (call.job_id && ["interrupted", "unavailable"].includes(call.outcome) && call.exit_code !== undefined)
    return [call.exit_code ? "bad" : "quiet", `exit ${call.exit_code}`];
  if (call.job_id && call.outcome === "unauthorized") return ["bad", "cut off"];
  return [
    ["cancelled", "withdrawn", "expired"].includes(call.outcome) ? "quiet" : "bad",
    spaced(call.outcome),
  ];
}

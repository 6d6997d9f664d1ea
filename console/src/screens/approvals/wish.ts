import type { Approval } from "../../types";

/** What a request asks for, to follow "wants to". */
export function wish({ tool, arguments: given = {}, action }: Approval): string {
  const wishes: Record<string, string | undefined> = {
    sandbox_exec_command: "run a command",
    stream: given.tty ? "open a terminal" : "run a command",
    sandbox_job: "send input to a job",
    sandbox_write_file: "write a file",
    sandbox_edit_file: "edit a file",
    copy_in: "copy files in",
    forward: "forward ports",
    sandbox_undo: "undo a change",
    sandbox_reset: "replace the sandbox, and kill its jobs",
    sandbox_control_app: `${action} the app`,
    sandbox_configure_app: "change how the app is set up",
    sandbox_snapshot: `${action} a snapshot`,
    sandbox_clone: `${action} a clone`,
  };
  return wishes[tool] ?? `use ${tool}`;
}

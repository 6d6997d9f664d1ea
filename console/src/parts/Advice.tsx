// The gateway words its notes and errors for a model, which has tools. A person has links.
import type { JSX } from "preact";

import { link, place } from "../router";
import { reveal } from "./Text";

const VIEWS: Record<string, [words: string, tab: string] | undefined> = {
  changes: ["Changes", "changes"],
  check_connectivity: ["Probe", "findings"],
  clone: ["Copies", "copies"],
  configure_app: ["Settings", "settings"],
  control_app: ["its controls", "findings"],
  diagnose: ["Findings", "findings"],
  edit_file: ["Files", "files"],
  exec_command: ["Terminal", "terminal"],
  history: ["History", "history"],
  inspect_app: ["Settings", "settings"],
  job: ["Jobs", "jobs"],
  list_processes: ["Jobs", "jobs"],
  read_file: ["Files", "files"],
  read_logs: ["Logs", "logs"],
  reset: ["Jobs", "jobs"],
  snapshot: ["Copies", "copies"],
  status: ["Settings", "settings"],
  undo: ["Changes", "changes"],
  write_file: ["Files", "files"],
};

const TOOL = new RegExp(`(?<![\\w/'-])sandbox_(${Object.keys(VIEWS).join("|")})(?![\\w/=])`);

const PHRASES: [RegExp, string][] = [
  [/ (with|and) rescue: true/g, ""],
  [/no app '\//, "no app '"],
  [/, which sandbox_control_app gives/, ""],

  [/the call said not to save/, "you chose not to"],
  [/or force this one/, "or overwrite it"],
  [/give either a revision, or some of .*/, "No setting was changed."],
  [
    /The data is now wholly that of the snapshot\. What it replaced is snapshot \w+/,
    "The data is back. What it replaced is in a new snapshot",
  ],
  [/snapshot \w+ has it as it was before/, "a snapshot in sandbox_snapshot has it as it was before"],
  [/,? with (?=sandbox_(?!control_app|check))/g, " in "],
  [/(call|try) sandbox_reset/g, "replace the sandbox in sandbox_reset"],
  [/\bcall (?=sandbox_)/g, "see "],
  [/Read `logs`, or see/, "See"],
  [/as `first` shows, so the changes in `undone`/, "so the changes"],
  [/With force: true,/, "If you overwrite,"],
  [/(repeat the call with |pass )?irreversible: true( \(--irreversible\))?/g, "allow what cannot be undone"],
  [/with in: "(app|debugger)"/g, "in the $1"],
  [/with user: "/g, 'as the user "'],
  [/[;,]? (or )?raise (max_bytes|max_pause_seconds|limit)[^.]*/g, ""],
  [/; action "list" shows [^.]*/g, ""],
  [/change_id must be a change's `id`, of 16 hex digits/, "That is no ID of a change"],
];

const REMEDIES: Record<string, string | undefined> = {
  use_rescue: "Start it, or work on its volumes in sandbox_exec_command.",
  end_jobs: "Stop some in sandbox_job.",
  free_processes: "Stop a job or replace the sandbox, in sandbox_job.",
  use_debugger: "Open the terminal in the debugger instead.",
  read_instead: "Read it in sandbox_read_file.",
  go_without_undo: "In sandbox_exec_command you can allow what cannot be undone.",
};

interface Props {
  children: string;
  app?: string; // whose views it links to, if not those on the screen
  remedy?: string; // the ID of an error's advice
}

export function Advice({ children, app, remedy = "" }: Props): JSX.Element {
  const [screen, shown] = place.value.path;
  const name = app ?? (screen === "apps" ? shown : undefined);
  const whole = `${children} ${REMEDIES[remedy] ?? ""}`.trimEnd();
  const parts = PHRASES.reduce((text, [phrase, instead]) => text.replace(phrase, instead), whole).split(TOOL);
  return (
    <bdi>
      {parts.map((part, at) => {
        const [words, tab = ""] = (at % 2 && VIEWS[part]) || [];
        return words ? <a href={link(name ? ["apps", name, tab] : ["apps"])}>{words}</a> : reveal(part);
      })}
    </bdi>
  );
}

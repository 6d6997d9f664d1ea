// The fields of a configure. Only those that were touched are sent.
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { Configure } from "../../parts/Configure";
import { openDialog } from "../../parts/Dialog";
import { revealAsText } from "../../parts/Text";
import { useUnsaved } from "../../router";
import type { Inspected } from "../../types";
import { size } from "../../words";

// A value with line ends or hidden characters cannot be read as a line of the field, so it is left as it is.
function variablesOf({ env }: Inspected): string[] {
  return env.filter((variable) => !variable.includes("\n") && revealAsText(variable) === variable);
}

function editVariables(typed: string, before: string[]): object {
  const nameOf = (variable: string): string => variable.replace(/=.*/, "");
  const lines = typed
    .split(/\r?\n/)
    .map((line) => (before.includes(line) ? line : line.trimStart()))
    .filter(Boolean);
  const [env, unset_env] = [
    lines.filter((line) => !before.includes(line)),
    before.map(nameOf).filter((name) => !lines.map(nameOf).includes(name)),
  ];
  return { ...(env.length && { env }), ...(unset_env.length && { unset_env }) };
}

function fieldsOf({
  image,
  command,
  health,
  memory_limit_bytes,
  resources,
}: Inspected): [name: string, label: string, now: string][] {
  const or = (limit?: number | null): string => limit?.toString() ?? "No limit";
  return [
    ["image", "Image", image],
    ["command", "Command", command],
    ["healthcheck", "Health check", health?.command ?? "None"],
    ["memory", "Memory", memory_limit_bytes ? size(memory_limit_bytes) : "No limit"],
    ["cpus", "CPUs", or(resources?.cpu?.limit)],
    ["pids", "Processes", or(resources?.pids?.limit)],
    ["open_files", "Open files", or(resources?.descriptors?.limit)],
    ["shm_size", "Shared memory", "Such as 256m"],
    ["volumes", "Add a volume", "NAME:PATH"],
    ["networks", "Join a network", "Its name"],
    ["check", "Ready when this answers", "A URL or host:port"],
  ];
}

export function SettingsForm({
  app,
  inspected,
  back,
}: {
  app: string;
  inspected: Inspected;
  back: string;
}): JSX.Element {
  // As they were when the form was opened, so that a later change by someone else is not taken back.
  const [before] = useState(inspected);
  const [hasApplied, setApplied] = useState(false);
  const [isEdited, setEdited] = useState(false);
  useUnsaved(isEdited && !hasApplied);
  const submit = (event: JSX.TargetedSubmitEvent<HTMLFormElement>): void => {
    const {
      variables = "",
      rehearse,
      save,
      ...typed
    } = Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>;
    const fields = Object.entries(typed)
      .map(([name, value]) => [name, value.trim()])
      .filter(([name, value]) => value && !(name === "image" && value === before.image));
    const edit = {
      app,
      ...Object.fromEntries(fields),
      ...editVariables(variables, variablesOf(before)),
      rehearse: Boolean(rehearse),
      save: Boolean(save),
    };
    event.preventDefault();
    openDialog({
      title: `Change ${app}?`,
      isWide: true,
      content: <Configure edit={edit} onApplied={() => setApplied(true)} />,
    });
  };
  if (hasApplied)
    return (
      <p class="notice good">
        The settings were changed. <a href={back}>See them</a>
      </p>
    );
  return (
    <form class="card form" onSubmit={submit} onInput={() => setEdited(true)}>
      {fieldsOf(before).map(([name, label, now]) => (
        <label class={["image", "command", "healthcheck"].includes(name) ? "long" : ""}>
          {label}
          <input
            name={name}
            defaultValue={name === "image" ? now : ""}
            placeholder={revealAsText(now)}
            autocapitalize="off"
            spellcheck={false}
          />
        </label>
      ))}
      <label class="long">
        Variables, one NAME=value in each line
        <textarea
          name="variables"
          rows={Math.min(before.env.length + 2, 14)}
          wrap="off"
          spellcheck={false}
          defaultValue={variablesOf(before).join("\n")}
        />
      </label>
      <div class="actions long">
        <button class="primary" disabled={!isEdited}>
          Show the plan
        </button>
        <a class="button" href={back}>
          Cancel
        </a>
        <label class="inline">
          <input type="checkbox" name="save" defaultChecked /> Save it in the compose file
        </label>
        <label class="inline">
          <input type="checkbox" name="rehearse" /> Try it on a clone first
        </label>
      </div>
    </form>
  );
}

// Edits a text file, or writes a new one. A secret is shown as its tag, which the gateway turns back.
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { act } from "../../act";
import { useAction } from "../../action";
import { read, Refusal } from "../../api";
import { asRefusal, useLoad } from "../../load";
import { Advice } from "../../parts/Advice";
import { ChangeView } from "../../parts/ChangeView";
import { Steps } from "../../parts/Dialog";
import { Loading, Refused, Show } from "../../parts/Notice";
import { hiddenIn } from "../../parts/Text";
import { useUnsaved } from "../../router";
import { may } from "../../session";
import type { Inspected } from "../../types";
import type { TabProps } from "./tab";

const LARGEST = 1 << 20;

interface Props extends TabProps {
  path: string; // of the file, or of a new one's folder
  isNew: boolean;
  back: string;
}

interface Original {
  path: string;
  content: string;
}

interface Written {
  note?: string;
  change?: { id: string };
}

async function loadWhole(app: string, path: string, signal?: AbortSignal): Promise<Original> {
  const file = await read<Original & { truncated: boolean; encoding: string }>(
    "read_file",
    { app, path, from: "app", max_bytes: LARGEST },
    signal,
  );
  // Bytes that are not UTF-8 arrive as U+FFFD.
  if (file.truncated || file.encoding === "base64" || file.content.includes("\uFFFD"))
    throw new Refusal(
      "too_large",
      "only Unicode text of up to 1 MiB is edited here. Use the terminal, which has nano",
    );
  return file;
}

// A textarea knows only LF. The lines around the edit keep their own ends, and the rest get the usual one.
function withLineEnds(typed: string, original: string): string {
  const [old, lines] = [original.split(/(?<=\n|\r(?!\n))/), typed.split(/(?<=\n)/)];
  const plain = (line = ""): string => line.replace(/\r\n?/, "\n");
  const end = /\r?\n/.exec(original)?.[0] ?? "\n";
  const first = lines.findIndex((line, at) => line !== plain(old[at]));
  const last = lines.findLastIndex((line, at) => line !== plain(old[at + old.length - lines.length]));
  return lines
    .map((line, at) =>
      first < 0 || at < first
        ? old[at]
        : at > last
          ? old[at + old.length - lines.length]
          : line.replace("\n", end),
    )
    .join("");
}

function mountOf(path: string, { inspected }: TabProps): Inspected["mounts"][number] | undefined {
  const mounts = inspected?.mounts.filter((mount) => `${path}/`.startsWith(`${mount.path}/`));
  return mounts?.toSorted((a, b) => b.path.length - a.path.length)[0];
}

/** Why this key cannot write there, if that is known beforehand. */
export function whyNotWritable(path: string, props: TabProps): string | undefined {
  const mount = mountOf(path, props);
  if (mount?.read_only) return "its mount is read-only";
  if (!props.inspected || (mount && mount.type !== "tmpfs")) return undefined;
  if (props.isDown) return "only volumes can be edited while the app is down";
  return may("operate") ? undefined : "it is on no volume, so editing it takes an operate key";
}

function placeOf(path: string, props: TabProps): object {
  const [{ inspected, isDown }, mount] = [props, mountOf(path, props)];
  if (isDown || inspected?.state === "restarting") return { rescue: true, from: "app" };
  return (!mount || mount.type === "tmpfs") && may("operate") ? { in: "app" } : { from: "app" };
}

async function save(
  props: Props,
  original: Original,
  path: string,
  content: string,
): Promise<[string, object]> {
  const { app, isNew } = props;
  const where = { app, path, ...placeOf(path, props), reason: "from the console" };
  const now = await loadWhole(app, path).catch((thrown) => {
    if (!(thrown instanceof Refusal) || thrown.code !== "not_found") throw thrown;
  });
  if (isNew ? now : now?.content !== original.content)
    throw new Refusal(
      "conflict",
      isNew
        ? "there is a file of that name already"
        : "the file has changed since you opened it, so nothing was saved. Copy your text, and open it again",
    );
  // An edit of the whole text also fails if it changes at the last moment.
  return original.content
    ? ["edit_file", { ...where, old_text: original.content, new_text: content }]
    : ["write_file", { ...where, content }];
}

function Saved({ written, back }: { written: Written; back: string }): JSX.Element {
  return (
    <>
      <p class="notice good" role="status">
        <Advice>{`The file is saved. ${written.note ?? ""}`}</Advice>
        <a href={back}>Back to the files</a>
      </p>
      {written.change && <ChangeView id={written.change.id} />}
    </>
  );
}

function Unseen({ codes }: { codes: string[] }): JSX.Element | null {
  if (!codes.length) return null;
  return (
    <p class="notice warn">
      This text holds characters that the editor cannot show, so it may not read as it looks:{" "}
      {codes.slice(0, 10).join(", ")}.
    </p>
  );
}

function Form({ original, ...props }: Props & { original: Original }): JSX.Element {
  const [typed, setTyped] = useState(original.content.replace(/\r\n?/g, "\n"));
  const [name, setName] = useState("");
  const { run, isBusy, progress, result, refusal } = useAction<Written>();
  const content = withLineEnds(typed, original.content);
  const isEdited = !result && (content !== original.content || Boolean(name));
  useUnsaved(isEdited);
  const submit = (event: Event): void => {
    const path = props.isNew ? `${original.path.replace(/\/$/, "")}/${name.trim()}` : original.path;
    event.preventDefault();
    run(async (tell) => {
      const [tool, body] = await save(props, original, path, content);
      return act<Written>(tool, body, tell).catch((thrown) => {
        // The app can have gone down since the page last looked.
        if (asRefusal(thrown).advice !== "use_rescue" || "in" in body) throw thrown;
        return act<Written>(tool, { ...body, rescue: true }, tell);
      });
    });
  };
  if (result) return <Saved written={result} back={props.back} />;
  return (
    <form onSubmit={submit}>
      {props.isNew && (
        <label>
          Name
          <input
            required
            value={name}
            autocapitalize="off"
            onInput={(event) => setName(event.currentTarget.value)}
          />
        </label>
      )}
      <Unseen codes={hiddenIn(typed)} />
      <textarea
        class="editor"
        aria-label="Content"
        spellcheck={false}
        autocapitalize="off"
        wrap="off"
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      <Refused refusal={refusal} />
      {progress && <Steps {...progress} />}
      <div class="actions">
        <button class="primary" disabled={isBusy || !isEdited}>
          Save
        </button>
        <a class="button" href={props.back}>
          Cancel
        </a>
        <span class="hint">A save can be undone. The app is not reloaded.</span>
      </div>
    </form>
  );
}

export function Editor(props: Props): JSX.Element {
  const { app, path, isNew } = props;
  const loaded = useLoad(path, async (signal) =>
    isNew ? { path, content: "" } : loadWhole(app, path, signal),
  );
  if (!props.inspected) return <Loading what="the file" />;
  return (
    <Show loaded={loaded} what="the file">
      {(original) => <Form {...props} original={original} />}
    </Show>
  );
}

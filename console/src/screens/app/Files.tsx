import type { JSX } from "preact";
import { read } from "../../api";
import { useLoad } from "../../load";
import { Empty, Show } from "../../parts/Notice";
import { Block, Code } from "../../parts/Text";
import { link } from "../../router";
import { may } from "../../session";
import { size } from "../../words";
import { Editor, whyNotWritable } from "./Editor";
import type { TabProps } from "./tab";

const PART = 131072;

interface Entry {
  name: string;
  type: string;
  size: number;
  owner?: string;
  mode?: string;
}

interface Read {
  path: string;
  owner?: string;
  mode?: string;
  offset: number;
  size: number;
  next_offset: number;
  truncated: boolean;
  content?: string;
  encoding?: string;
  entries?: Entry[];
}

type LinkTo = (path: string, offset?: number) => string;

function Crumbs({ path, to }: { path: string; to: LinkTo }): JSX.Element {
  const names = path.split("/").filter(Boolean);
  return (
    <nav class="crumbs" aria-label="Path">
      <a href={to("/")}>root</a>
      {names.map((name, at) => (
        <>
          /
          <a href={to(`/${names.slice(0, at + 1).join("/")}`)}>
            <Code>{name}</Code>
          </a>
        </>
      ))}
    </nav>
  );
}

function Folder({ path, entries, to }: { path: string; entries: Entry[]; to: LinkTo }): JSX.Element {
  const isFolder = (entry: Entry): boolean => entry.type === "directory";
  if (!entries.length) return <Empty title="This folder is empty">The path above leads back.</Empty>;
  return (
    <ul class="list">
      {entries
        .toSorted((a, b) => +isFolder(b) - +isFolder(a))
        .map((entry) => (
          <li>
            <a class="row file-row" href={to(`${path.replace(/\/$/, "")}/${entry.name}`)}>
              <Code>{entry.name + (isFolder(entry) ? "/" : "")}</Code>
              <span class="hint status">{[entry.mode, entry.owner].join(" ")}</span>
              <span class="hint end">
                {entry.type === "file" ? size(entry.size) : isFolder(entry) ? "folder" : entry.type}
              </span>
            </a>
          </li>
        ))}
    </ul>
  );
}

function File({ file }: { file: Read }): JSX.Element {
  if (file.encoding === "base64") {
    return (
      <Empty title={`A binary file of ${size(file.size)}`}>
        To fetch it, use <code>sidebox cp</code>.
      </Empty>
    );
  }
  return file.content ? (
    <Block>{file.content.replaceAll("\r\n", "\n")}</Block>
  ) : (
    <Empty title="This file is empty">The path above leads back.</Empty>
  );
}

// A folder's offsets count entries.
function Pages({ found, to }: { found: Read; to: (offset?: number) => string }): JSX.Element | null {
  const { offset, next_offset, entries } = found;
  const hasMore = next_offset < found.size;
  if ((!offset && !hasMore) || found.encoding === "base64") return null;
  return (
    <nav class="actions" aria-label="Parts">
      {offset > 0 && <a href={to()}>Start</a>}
      {offset > 0 && !entries && <a href={to(Math.max(offset - PART, 0))}>Earlier</a>}
      {hasMore && <a href={to(next_offset)}>Later</a>}
      {hasMore && !entries && <a href={to(-PART)}>End</a>}
      {!entries && <span class="hint">{`From ${size(offset)} of ${size(found.size)}`}</span>}
    </nav>
  );
}

function Viewer({ to, ...props }: TabProps & { to: LinkTo }): JSX.Element {
  const { app, place } = props;
  const { path = "/", offset = "0" } = place.parameters;
  const loaded = useLoad(
    `${offset} ${path}`,
    (signal) => read<Read>("read_file", { app, path, offset, from: "app", max_bytes: PART }, signal),
    5,
  );
  const edit = (more: object): string => link(place.path, { edit: "1", path, ...more });
  return (
    <Show loaded={loaded} what="the file">
      {(found) => (
        <>
          <div class="actions">
            <span class="hint grow">
              {[
                found.mode && `Mode ${found.mode}`,
                found.owner && `owner ${found.owner}`,
                !found.entries && size(found.size),
                may("write") && whyNotWritable(found.path, props),
              ]
                .filter(Boolean)
                .join(", ")}
            </span>
            <button onClick={loaded.reload}>Refresh</button>
            {may("write") && !whyNotWritable(found.path, props) && found.encoding !== "base64" && (
              <a class="button" href={edit(found.entries ? { edit: "new" } : {})}>
                {found.entries ? "New file" : "Edit"}
              </a>
            )}
          </div>
          <Pages found={found} to={(at) => to(path, at)} />
          {found.entries ? (
            <Folder path={found.path} entries={found.entries} to={to} />
          ) : (
            <File file={found} />
          )}
        </>
      )}
    </Show>
  );
}

export function Files(props: TabProps): JSX.Element {
  const { path = "/", edit } = props.place.parameters;
  const to: LinkTo = (target, at) => link(props.place.path, { path: target, offset: at?.toString() });
  return (
    <>
      <Crumbs path={path} to={to} />
      {edit ? (
        <Editor key={path} {...props} path={path} isNew={edit === "new"} back={to(path)} />
      ) : (
        <Viewer {...props} to={to} />
      )}
    </>
  );
}

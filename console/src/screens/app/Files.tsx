import type { JSX } from "preact";
import { read } from "../../api";
import { useLoad } from "../../load";
import { Empty, Show } from "../../parts/Notice";
import { Block, Code } from "../../parts/Text";
import { link } from "../../router";
import { size } from "../../words";
import type { TabProps } from "./tab";

interface Entry {
  name: string;
  type: string;
  size: number;
}

interface Read {
  path: string;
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
              <span class="hint">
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

export function Files({ app, place }: TabProps): JSX.Element {
  const { path = "/", offset = "0" } = place.parameters;
  const to: LinkTo = (target, at) => link(place.path, { path: target, offset: at?.toString() });
  const loaded = useLoad(`${offset} ${path}`, (signal) =>
    read<Read>("read_file", { app, path, offset, from: "app", max_bytes: 131072 }, signal),
  );
  return (
    <>
      <Crumbs path={path} to={to} />
      <Show loaded={loaded} what="the file">
        {(found) => (
          <>
            {found.entries ? (
              <Folder path={found.path} entries={found.entries} to={to} />
            ) : (
              <File file={found} />
            )}
            {found.next_offset < found.size && found.encoding !== "base64" && (
              <p>
                <a href={to(path, found.next_offset)}>Show the next part</a>
              </p>
            )}
          </>
        )}
      </Show>
    </>
  );
}

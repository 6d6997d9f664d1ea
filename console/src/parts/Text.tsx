// Text that came from an agent or an app. Whatever in it would be invisible, or would turn the
// direction of writing, is shown as its code.
import type { ComponentChild, JSX } from "preact";

const HIDDEN = /((?:(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])+)/u;
const NAMES: Record<string, string | undefined> = { "\x1b": "ESC", "\r": "CR", "\0": "NUL" };

function nameOf(character: string): string {
  return NAMES[character] ?? `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

export function reveal(text: string): ComponentChild[] {
  return text
    .split(HIDDEN)
    .map((part, at) => (at % 2 ? <span class="escape">{[...part].map(nameOf).join(" ")}</span> : part));
}

/** For where there can be no element, as in an option. */
export function revealAsText(text: string): string {
  return text
    .split(HIDDEN)
    .map((part, at) => (at % 2 ? [...part].map(nameOf).join(" ") : part))
    .join("");
}

/** The codes of what a text field would hide, each once. */
export function hiddenIn(text: string): string[] {
  const hidden = text.split(HIDDEN).filter((_, at) => at % 2);
  return [...new Set(hidden.join(""))].map(nameOf);
}

/** Within a sentence. */
export function Text({ children }: { children: string }): JSX.Element {
  return <bdi>{reveal(children)}</bdi>;
}

/** A command or a path, with its characters in the order in which a program reads them. */
export function Code({ children }: { children: string }): JSX.Element {
  return <code>{reveal(children)}</code>;
}

/** All of it, wrapped and never scrolled, so that nothing is out of sight. */
export function Block({ children }: { children: string }): JSX.Element {
  return <pre class="block">{reveal(children)}</pre>;
}

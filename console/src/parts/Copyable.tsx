import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";

import { Block } from "./Text";

/** A page on plain HTTP has no clipboard, so there the text is selected for the reader to copy. */
export function Copyable({ what, children }: { what: string; children: string }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  const [told, setTold] = useState({ text: "", words: "" });
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(children);
      setTold({ text: children, words: "Copied" });
    } catch {
      getSelection()?.selectAllChildren(box.current?.firstChild ?? document.body);
      setTold({ text: children, words: "Selected" });
    }
  };
  return (
    <div class="copyable" ref={box}>
      <Block>{children}</Block>
      <button type="button" aria-label={`Copy ${what}`} onClick={() => void copy()}>
        {told.text === children ? told.words : "Copy"}
      </button>
    </div>
  );
}

// A terminal's screen. Its code is most of the console's, so it is fetched only when one is shown.
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { useLoad } from "../load";
import type * as Bundle from "../terminal/terminal";
import { Show } from "./Notice";

export type Terminal = ReturnType<typeof Bundle.openTerminal>;

async function loadBundle(): Promise<typeof Bundle> {
  if (!document.querySelector("link[href='terminal.css']")) {
    const style = Object.assign(document.createElement("link"), { rel: "stylesheet", href: "terminal.css" });
    await new Promise((resolve) => {
      style.onload = style.onerror = resolve;
      document.head.append(style);
    });
  }
  return (await import(new URL("terminal.js", document.baseURI).href)) as typeof Bundle;
}

interface Props {
  isLive: boolean; // it then fills its box and takes input; a recording has a size of its own
  /** Called once. What it returns is called when the screen goes. */
  onOpen: (terminal: Terminal) => () => void;
}

function Opened({ bundle, isLive, onOpen }: Props & { bundle: typeof Bundle }): JSX.Element {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!box.current) return;
    const terminal = bundle.openTerminal(box.current, isLive);
    const onClose = onOpen(terminal);
    return () => {
      onClose();
      terminal.dispose();
    };
  }, []);
  return (
    <div class={isLive ? "screen live" : "screen"}>
      <div ref={box} />
    </div>
  );
}

export function Screen(props: Props): JSX.Element {
  return (
    <Show loaded={useLoad("terminal", loadBundle)} what="the terminal">
      {(bundle) => <Opened bundle={bundle} {...props} />}
    </Show>
  );
}

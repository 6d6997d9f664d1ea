// The entry of the bundle that holds xterm.js.
import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import { styleThroughObjects } from "./styles";

styleThroughObjects();

export function openTerminal(box: HTMLElement, isLive: boolean): Terminal {
  const terminal = new Terminal({
    fontFamily: getComputedStyle(box).fontFamily,
    fontSize: 13,
    lineHeight: 1.15,
    theme: { background: "#0d1117", foreground: "#dde3ea" },
    minimumContrastRatio: 4.5,
    disableStdin: !isLive,
    // A program must not be able to offer links.
    linkHandler: { activate: () => undefined },
  });
  terminal.open(box);
  // A live one needs Tab for itself, so Shift+Tab is the way out.
  terminal.attachCustomKeyEventHandler((event) => isLive && !(event.key === "Tab" && event.shiftKey));
  if (isLive) {
    const fit = new FitAddon();
    const watcher = new ResizeObserver(() => fit.fit());
    terminal.loadAddon(fit);
    terminal.loadAddon({ activate: () => watcher.observe(box), dispose: () => watcher.disconnect() });
    fit.fit();
  }
  return terminal;
}

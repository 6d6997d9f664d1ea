// Figures and messages, as a person reads them.

export type Tone = "good" | "warn" | "bad" | "busy" | "quiet";

export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const figure = bytes / 1024 ** power;
  return `${Number(figure.toFixed(figure < 10 ? 1 : 0))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds: number): string {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** Why a snapshot was taken unasked. The gateway goes on to name an ID or an app. */
export function occasion(before?: string): string {
  return before ? `, before ${before.replace(/ of .*/, "")}`.replace("the", "a") : "";
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

// A message may also begin with a name or a path, which must stay as it is.
const OPENERS = /^(a|an|another|cannot|it|its|no|none|nothing|one|only|that|the|there|this|what|with) /;

/** The gateway's messages begin in lower case, and have no full stop. */
export function sentence(text: string): string {
  return text.replace(OPENERS, capital) + (/[.?!]$/.test(text) ? "" : ".");
}

export function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function spaced(name: string): string {
  return name.replaceAll("_", " ");
}

export function percent(cpus: number): string {
  return `${Math.round(cpus * 100)}%`;
}

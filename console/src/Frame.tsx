// What surrounds every screen once a key has signed in.
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { connection, goLive, grants, waiting } from "./live";
import { DialogHost } from "./parts/Dialog";
import { link, place as currentPlace } from "./router";
import { Activity } from "./screens/activity/Activity";
import { App } from "./screens/app/App";
import { Approvals } from "./screens/approvals/Approvals";
import { Apps } from "./screens/Apps";
import { History } from "./screens/history/History";
import { Keys } from "./screens/keys/Keys";
import { signOut } from "./session";
import { useStore } from "./store";
import { switchTheme } from "./theme";
import type { Key } from "./types";

const HOME = { name: "apps", title: "Apps", Screen: Apps };
const SCREENS = [
  HOME,
  { name: "history", title: "History", Screen: History },
  { name: "activity", title: "Activity", Screen: Activity },
  { name: "approvals", title: "Approvals", Screen: Approvals },
  { name: "keys", title: "Keys", Screen: Keys },
];

export function Frame({ it }: { it: Key }): JSX.Element {
  const place = useStore(currentPlace);
  const state = useStore(connection);
  const pending = useStore(waiting)?.approvals.length ?? 0;
  const unasked = useStore(grants).length;
  const main = useRef<HTMLElement>(null);
  const current = SCREENS.find(({ name }) => name === place.path[0]) ?? HOME;
  const app = place.path[0] === "apps" ? place.path[1] : undefined;
  const Screen = app ? App : current.Screen;
  useEffect(goLive, []);
  useEffect(() => {
    const name = app?.replace(/[^\w.@-]/g, "") ?? current.title;
    document.title = `${pending ? `(${pending}) ` : ""}${name} · sidebox`;
    return () => void (document.title = "sidebox");
  }, [pending, current, app]);
  useEffect(() => scrollTo(0, 0), [current, app]);
  return (
    <>
      <header class="top">
        <button class="skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <a class="brand" href={link(["apps"])}>
          <img src="icon.svg" alt="" />
          sidebox
        </a>
        <nav aria-label="Screens">
          {SCREENS.map(({ name, title }) => (
            <a href={link([name])} aria-current={name === current.name ? "page" : undefined}>
              {title}
              {name === "approvals" && pending > 0 && <span class="count">{pending}</span>}
              {name === "approvals" && unasked > 0 && (
                <span class="count hollow" title="Keys that may go on unasked">
                  {unasked} unasked
                </span>
              )}
            </a>
          ))}
        </nav>
        <div class="account">
          <span
            class={`dot ${state}`}
            role="img"
            aria-label={`The feed is ${state}`}
            title={`The feed is ${state}`}
          />
          <span class="whoami">
            {it.name} <span class="hint">{it.scope}</span>
          </span>
          <button class="plain" onClick={switchTheme}>
            Theme
          </button>
          <button class="plain" onClick={() => signOut()}>
            Sign out
          </button>
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        {state === "lost" && (
          <p class="notice warn" role="alert">
            The gateway does not answer, so what you see may be old. This page reconnects by itself, and
            catches up. If that takes long, check that the gateway runs.
          </p>
        )}
        <Screen key={app} place={place} />
      </main>
      <DialogHost />
    </>
  );
}

import { render, type JSX } from "preact";
import { ask } from "./api";
import { Frame } from "./Frame";
import { useLoad } from "./load";
import { Show } from "./parts/Notice";
import { SignIn } from "./screens/SignIn";
import { session, signIn } from "./session";
import { useStore } from "./store";
import "./style/style.css";
import type { Key } from "./types";

// After a reload there is the secret, but nothing is known of its key.
function Resume({ secret }: { secret: string }): JSX.Element {
  const loaded = useLoad(secret, async (signal) => signIn(secret, await ask<Key>("key", { signal })));
  return (
    <main>
      <Show loaded={loaded} what="the console">
        {() => null}
      </Show>
    </main>
  );
}

function Console(): JSX.Element {
  const { secret, key, farewell } = useStore(session);
  if (!secret) return <SignIn farewell={farewell} />;
  return key ? <Frame it={key} /> : <Resume secret={secret} />;
}

render(<Console />, document.body);

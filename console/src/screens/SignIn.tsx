import type { JSX } from "preact";
import { ask, Refusal } from "../api";
import { useAction } from "../load";
import { Refused } from "../parts/Notice";
import { signIn } from "../session";
import type { Key } from "../types";

// People paste a key with whatever stood around it.
async function tryKey(typed: string): Promise<void> {
  const secret = typed
    .trim()
    .replace(/^(export )?SIDEBOX_\w*KEY=|^(Authorization: )?Bearer /i, "")
    .replace(/^["']|["']$/g, "");
  if (!/^[ -~]+$/.test(secret))
    throw new Refusal("unauthorized", "that is not a key. Paste the line that begins with sbx_");
  signIn(secret, await ask<Key>("key", { secret }));
}

export function SignIn({ farewell }: { farewell?: string }): JSX.Element {
  const { run, isBusy, refusal } = useAction();
  const submit = (event: JSX.TargetedSubmitEvent<HTMLFormElement>): void => {
    const typed = new FormData(event.currentTarget).get("key") as string;
    event.preventDefault();
    run(() => tryKey(typed));
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <h1 class="brand">
          <img src="icon.svg" alt="" />
          sidebox
        </h1>
        <p>See what agents do beside your apps, approve it, and undo it.</p>
        {farewell && !refusal && (
          <p class="notice warn" role="alert">
            {farewell}
          </p>
        )}
        <Refused refusal={refusal} />
        <label>
          Key
          <input name="key" type="password" autocomplete="off" placeholder="sbx_…" required autofocus />
        </label>
        <button class="primary" disabled={isBusy}>
          Sign in
        </button>
        <p class="hint">It is kept in this tab only. To make one, run this where the gateway is:</p>
        <pre class="block">sidebox key create me --scope admin</pre>
      </form>
    </main>
  );
}

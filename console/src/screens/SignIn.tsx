import type { JSX } from "preact";
import { useAction } from "../action";
import { ask, Refusal } from "../api";
import { useLoad } from "../load";
import { Copyable } from "../parts/Copyable";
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

// The gateway knows where its keys file is, and says so only while that is empty.
async function loadFirstCommand(signal: AbortSignal): Promise<string> {
  const response = await fetch("setup.json", { signal });
  return ((await response.json()) as { first_command?: string }).first_command ?? "";
}

export function SignIn({ farewell }: { farewell?: string }): JSX.Element {
  const { run, isBusy, refusal } = useAction();
  const first = useLoad("setup", loadFirstCommand).value;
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
        {first && (
          <div>
            <strong>There is no key yet.</strong> Make the first on the gateway's host, and paste it below:
            <Copyable what="the command">{first}</Copyable>
          </div>
        )}
        <label>
          Key
          <input name="key" type="password" autocomplete="off" placeholder="sbx_…" required autofocus />
        </label>
        <button class="primary" disabled={isBusy}>
          Sign in
        </button>
        <p class="hint">It is kept in this tab only. {!first && "An admin can make one for you in Keys."}</p>
      </form>
    </main>
  );
}

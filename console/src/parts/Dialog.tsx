// The one dialog. It is apart from the button that opens it, which may go while the dialog works.
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";

import type { Progress, Tell } from "../act";
import { useAction, type Action } from "../action";
import { place } from "../router";
import { Store, useStore } from "../store";
import { capital, size } from "../words";
import { Refused } from "./Notice";
import { Text } from "./Text";

interface Opened {
  title: string;
  content: JSX.Element;
  isWide?: boolean;
}

const opened = new Store<Opened | undefined>(undefined);

export function openDialog(dialog: Opened): void {
  opened.set(dialog);
}

export function closeDialog(): void {
  opened.set(undefined);
}

function Modal({ title, content, isWide }: Opened): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    return () =>
      void setTimeout(() => (opener?.isConnected ? opener : document.querySelector("main"))?.focus());
  }, []);
  return (
    <dialog ref={dialog} class={isWide ? "wide" : ""} aria-labelledby="question" onClose={closeDialog}>
      <h2 id="question">
        <Text>{title}</Text>
      </h2>
      {content}
    </dialog>
  );
}

export function DialogHost(): JSX.Element | null {
  const dialog = useStore(opened);
  useEffect(() => {
    const unsubscribe = place.subscribe(closeDialog);
    return () => (unsubscribe(), closeDialog());
  }, []);
  return dialog ? <Modal key={dialog} {...dialog} /> : null;
}

/** A button that first says what it will do. */
export function Opens({
  label,
  look,
  children,
  ...dialog
}: Omit<Opened, "content"> & { label: string; look?: string; children: JSX.Element }): JSX.Element {
  return (
    <button class={look} onClick={() => openDialog({ ...dialog, content: children })}>
      {label}
    </button>
  );
}

export function Steps({ steps, progress }: Progress): JSX.Element {
  return (
    <ol class="steps" aria-label="Steps" aria-live="polite">
      {steps.map((step, at) => (
        <li>
          <Text>{capital(step)}</Text>
          {progress && at === steps.length - 1 && (
            <span class="hint">{` ${size(progress.bytes)} of ${size(progress.total_bytes)}`}</span>
          )}
        </li>
      ))}
    </ol>
  );
}

interface ButtonsProps {
  action: Pick<Action<unknown>, "isBusy" | "progress">;
  confirm?: string; // with none, there is nothing more to do
  isHarmful?: boolean;
  onConfirm?: () => void;
}

/** The foot of a dialog: how its work is going, and its two buttons. */
export function Buttons({ action, confirm, isHarmful, onConfirm }: ButtonsProps): JSX.Element {
  const close = useRef<HTMLButtonElement>(null);
  // A button that is disabled or gone drops the focus.
  useEffect(() => void (action.isBusy && close.current?.focus()), [action.isBusy]);
  // After a refusal the button may offer more, such as to overwrite, which a double click must not accept.
  const press = (event: MouseEvent): void => void (event.detail < 2 && onConfirm?.());
  return (
    <>
      {action.progress && <Steps {...action.progress} />}
      <div class="actions">
        {action.progress && <span class="hint">It goes on if you close this.</span>}
        <button ref={close} type="button" onClick={closeDialog} autofocus>
          {action.isBusy || !confirm ? "Close" : "Cancel"}
        </button>
        {confirm && (
          <button class={isHarmful ? "danger solid" : "primary"} disabled={action.isBusy} onClick={press}>
            {action.isBusy ? "Working…" : confirm}
          </button>
        )}
      </div>
    </>
  );
}

interface DeedProps<T> {
  confirm: string;
  isHarmful?: boolean;
  children: ComponentChildren;
  work: (tell: Tell) => Promise<T>;
  ending?: (result: T) => JSX.Element; // with none, the dialog closes
}

/** The usual content of a dialog. */
export function Deed<T>({ confirm, isHarmful, children, work, ending }: DeedProps<T>): JSX.Element {
  const action = useAction<{ value: T }>();
  const { result } = action;
  useEffect(() => void (result && !ending && closeDialog()), [result]);
  return (
    <>
      {result && ending ? ending(result.value) : <div class="body">{children}</div>}
      <Refused refusal={action.refusal} />
      <Buttons
        action={action}
        confirm={result ? undefined : confirm}
        isHarmful={isHarmful}
        onConfirm={() => action.run(async (tell) => ({ value: await work(tell) }))}
      />
    </>
  );
}

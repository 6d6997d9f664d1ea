// A button whose deed cannot simply be taken back. It first says what it will do.
import type { ComponentChildren, JSX } from "preact";
import { useId, useRef } from "preact/hooks";
import { useAction } from "../load";
import { Refused } from "./Notice";

interface Props {
  label: string;
  question: string;
  confirm: string;
  children: ComponentChildren;
  work: () => Promise<unknown>;
}

export function Danger({ label, question, confirm, children, work }: Props): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const title = useId();
  const { run, isBusy, refusal } = useAction();
  const close = (): void => dialog.current?.close();
  return (
    <>
      <button class="danger" onClick={() => dialog.current?.showModal()}>
        {label}
      </button>
      <dialog ref={dialog} aria-labelledby={title}>
        <h2 id={title}>{question}</h2>
        <p>{children}</p>
        <Refused refusal={refusal} />
        <div class="actions">
          <button onClick={close} autofocus>
            {isBusy ? "Close" : "Cancel"}
          </button>
          <button class="danger solid" disabled={isBusy} onClick={() => run(() => work().then(close))}>
            {isBusy ? "Working…" : confirm}
          </button>
        </div>
      </dialog>
    </>
  );
}

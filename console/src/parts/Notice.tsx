// What a view says when it has nothing else to show.
import type { ComponentChildren, JSX } from "preact";
import type { Refusal } from "../api";
import type { Loaded } from "../load";
import type { Partly, Scope } from "../types";
import { sentence } from "../words";
import { Advice } from "./Advice";
import { Text } from "./Text";

export function Empty({ title, children }: { title: string; children: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function Loading({ what }: { what: string }): JSX.Element {
  return (
    <p class="loading" role="status">
      Loading {what}…
    </p>
  );
}

interface RefusedProps {
  refusal?: Refusal;
  retry?: () => void;
}

export function Refused({ refusal, retry }: RefusedProps): JSX.Element | null {
  if (!refusal) return null;
  return (
    <div class="notice bad" role="alert">
      <span>
        <Advice remedy={refusal.advice}>{sentence(refusal.message)}</Advice>
      </span>
      {retry && <button onClick={retry}>Try again</button>}
    </div>
  );
}

export function NeedsKey({ scope, to }: { scope: Scope; to: string }): JSX.Element {
  return (
    <Empty title={`This key cannot ${to}`}>
      That takes a key with the scope <strong>{scope}</strong>, which an admin can make in Keys.
    </Empty>
  );
}

export function Unreachable({ of }: { of?: Partly }): JSX.Element {
  return (
    <>
      {of?.unreachable?.map(({ node, error }) => (
        <p class="notice warn" role="status">
          <Text>{`Node ${node} is missing here: ${error}. It is asked again by itself.`}</Text>
        </p>
      ))}
    </>
  );
}

interface ShowProps<T> {
  loaded: Loaded<T>;
  what: string;
  children: (value: T) => ComponentChildren;
}

/** What is loaded, or why it is not. A lost gateway has its own banner, so old values just stay. */
export function Show<T>({ loaded, what, children }: ShowProps<T>): JSX.Element {
  const { value, refusal, reload } = loaded;
  const isJustOld = value !== undefined && refusal?.code === "disconnected";
  return (
    <>
      {!isJustOld && <Refused refusal={refusal} retry={reload} />}
      {value !== undefined ? children(value) : !refusal && <Loading what={what} />}
    </>
  );
}

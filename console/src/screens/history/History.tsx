// The timeline of a project, or of an app that has none.
import type { JSX } from "preact";

import { useOverview } from "../../apps";
import { ON_CHANGE } from "../../load";
import { Empty, Show } from "../../parts/Notice";
import { revealAsText } from "../../parts/Text";
import { link, type Place } from "../../router";
import { Range, Timeline, type Subject } from "./Timeline";

const nameOf = (subject: Subject): string => ("app" in subject ? subject.app : subject.project);

export function History({ place }: { place: Place }): JSX.Element {
  const loaded = useOverview(ON_CHANGE);
  const { app, project, hours } = place.parameters;
  const asked = project ? [{ project }] : app ? [{ app }] : [];
  const known = (loaded.value?.apps ?? []).map((each) =>
    each.project ? { project: each.project } : { app: each.app },
  );
  const subjects = new Map(
    [...known, ...asked]
      .sort((a, b) => +("app" in a) - +("app" in b) || nameOf(a).localeCompare(nameOf(b)))
      .map((each) => [JSON.stringify(each), each]),
  );
  const chosen = asked[0] ?? [...subjects.values()][0];
  return (
    <>
      <div class="heading">
        <h1>History</h1>
        {chosen && (
          <select
            aria-label="Project or app"
            value={JSON.stringify(chosen)}
            onChange={(event) =>
              location.assign(link(["history"], { ...subjects.get(event.currentTarget.value), hours }))
            }
          >
            {[...subjects].map(([value, subject]) => (
              <option value={value}>{revealAsText(nameOf(subject))}</option>
            ))}
          </select>
        )}
        {chosen && <Range place={place} />}
      </div>
      {chosen ? (
        <Timeline of={chosen} place={place} />
      ) : (
        <Show loaded={loaded} what="the apps">
          {() => (
            <Empty title="No apps yet">Their revisions, exits, changes and snapshots appear here.</Empty>
          )}
        </Show>
      )}
    </>
  );
}

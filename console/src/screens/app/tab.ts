import type { Place } from "../../router";

export interface TabProps {
  app: string; // as a tool's argument
  place: Place;
}

import type { Place } from "../../router";
import type { Inspected } from "../../types";

export interface TabProps {
  app: string; // as a tool's argument
  place: Place;
  inspected?: Inspected; // once it is known
  isDown: boolean;
  container?: string; // its ID
}

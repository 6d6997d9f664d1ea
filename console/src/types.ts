// The parts of the API's answers that the console uses. /v1/openapi.json has them whole.

export type Scope = "read" | "write" | "operate" | "deploy" | "admin";

export interface Key {
  name: string;
  scope: Scope;
  apps: string[];
  approval: boolean;
  expires?: string;
  source?: "file" | "environment";
  last_used?: string;
}

export interface Partly {
  unreachable?: { node: string; error: string }[];
}

export interface App {
  id: string;
  app: string;
  node: string;
  project?: string;
  state: string;
  status: string;
  health?: string;
}

export interface Use {
  used: number;
  limit?: number | null;
}

export interface Usage {
  time: string;
  cpu: { seconds: number; limit?: number };
  memory?: Use;
  pids?: Use;
}

export interface Call {
  id: string;
  time: string;
  position: number;
  revision: number;
  outcome: string;
  node?: string;
  key?: string;
  peer?: string;
  via?: string;
  app?: string;
  tool?: string;
  exit_code?: number;
  duration_ms?: number;
  command?: string;
  path?: string;
  target?: string;
  action?: string;
  change_id?: string;
  reason?: string;
  in?: string;
  job_id?: string;
  output?: string;
  error?: string;
  change?: string;
  approval?: string;
  decided_by?: string;
  terminal?: boolean;
  left_running?: boolean;
  irreversible?: boolean;
}

export interface Approval {
  id: string;
  state: string;
  time: string;
  key: string;
  app: string;
  node: string;
  tool: string;
  expires?: string;
  reason?: string;
  arguments?: Record<string, unknown>;
  file?: string;
  diff?: string;
  live_input?: boolean;
  truncated?: boolean;
  decided_by?: string;
  grant_ends?: string;
}

export interface Change {
  id: string;
  app: string;
  time: string;
  key: string;
  files: number;
  paths: string[];
  undoable: boolean;
  undone: boolean;
  why_not?: string;
  undoes?: string;
  command?: string;
  path?: string;
  reason?: string;
}

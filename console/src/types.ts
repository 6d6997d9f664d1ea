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
  working?: string[];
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
  signal?: string;
  network?: string;

  dry_run?: boolean;

  input?: string;
  note?: string;
  paths?: string[];
  later_change?: string;
  unrecorded?: string;
  ended_key?: string;
  http_status?: number;
  failed: boolean;
  undone?: boolean;
  lost?: boolean;
  timed_out?: boolean;
  ready?: boolean;
  rolled_back?: boolean;
  reachable?: boolean;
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
  command?: string;
  path?: string;
  in?: string;
  message?: string;
  action?: string;
  visible_to_app?: boolean;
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
  differences?: Difference[];
  why_not?: string;
  undoes?: string;
  command?: string;
  path?: string;
  reason?: string;
}

export interface Difference {
  app?: string;
  field: string;
  from: string | null;
  to: string | null;
}

export interface Inspected {
  app: string;
  state: string;
  exit_code: number;
  image: string;
  command: string;
  user: string;
  restarts: number;
  restart_policy: string;
  memory_limit_bytes?: number;
  health?: { status: string; command: string; checks: { exit_code: number; output: string }[] };
  env: string[];
  ports: { port: number; protocol: string; published: string[] }[];
  listeners?: { protocol: string; address: string; port: number; owner: string }[];
  networks: { name: string; address?: string }[];
  mounts: { path: string; type: string; source?: string; read_only: boolean }[];
  compose?: { project: string; service: string; files?: string[] };
  resources?: { cpu?: Use; memory?: Use; pids?: Use; descriptors?: Use; disks: (Use & { path: string })[] };
}

export interface Finding {
  app: string;
  kind: string;
  evidence: string;
  next: string;
  caused_by?: { app: string; kind: string };
  fix?: { tool: string; arguments: Record<string, string | boolean | string[]> };
}

export interface Diagnosis {
  verdict: string;
  projects: { project?: string; app?: string; verdict: string; cause?: string }[];
  findings: Finding[];
}

export interface Event {
  time: string;
  app: string;
  kind: string;
  container?: string;
  revision?: number;
  differences?: Difference[];
  exit_code?: number | null;
  oom_killed?: boolean;
  killed?: boolean;
  count?: number;
  first_time?: string;
  health?: string;
  signal?: string;
  change_id?: string;
  key?: string;
  reason?: string;
  paths?: string[];
  undoes?: string;
  undone?: boolean;
  of_setup?: boolean;
}

export interface Snapshot {
  snapshot_id: string;
  time: string;
  expires: string;
  size_bytes: number;
  key: string;
  apps: string[];
  reason?: string;
  before?: string;
  mounts: { app: string; path: string }[];
}

/** What a control, a configure or a copy ends with. */
export type Clone = Omit<Snapshot, "snapshot_id" | "apps"> & {
  clone_id: string;
  apps: Record<string, string>;
};

export interface Ending {
  app?: string;
  state?: string;
  ready?: boolean | null;
  exit_code?: number | null;
  error?: string;
  logs?: string;
  note?: string;
  check?: { http_status?: number; error?: string };
  rolled_back?: boolean;
  restored?: unknown;
  rehearsal?: Ending;
  restarted?: string[];
  saved?: boolean;
  reason?: string;
  patch?: string;
  left_behind?: string[];
  differences?: Difference[];
}

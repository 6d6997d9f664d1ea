// Calls that change something, which may wait for approval and may take several steps.
import { ask, exactly, read, Refusal } from "./api";
import { pause, refreshAll } from "./load";

const TRIES = 30;

export interface Progress {
  steps: string[];
  progress?: { bytes: number; total_bytes: number };
}

export type Tell = (progress: Progress) => void;

interface UnderWay extends Partial<Progress> {
  approval?: { id: string; state: string; running?: boolean };
  job_id?: string;
}

// The next gateway finishes what this one began, so its absence is waited out.
async function readOn<T>(tool: string, body: object): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await read<T>(tool, body);
    } catch (thrown) {
      const mayPass = thrown instanceof Refusal && thrown.code === "disconnected";
      if (!mayPass || tries === TRIES) throw thrown;
      await pause(2);
    }
  }
}

/** Gives the tool's last result. Every view that follows the gateway is then loaded again. */
export async function act<T>(tool: string, body: object, tell?: Tell): Promise<T> {
  try {
    const headers = { Prefer: "respond-async, wait=1" };
    let result = await ask<T & UnderWay>(`tools/sandbox_${tool}`, { body: exactly(body), headers });
    while (result.approval?.state === "pending" || result.approval?.running) {
      tell?.({
        steps: [result.approval.running ? "approved, and running" : "waiting for an admin to approve it"],
      });
      result = await readOn("approval", { approval_id: result.approval.id, wait_seconds: 2 });
    }
    if (result.approval?.state === "withdrawn") throw new Refusal("denied", "the request was withdrawn");
    while (result.steps) {
      tell?.({ steps: result.steps, progress: result.progress });
      result = await readOn("job", { action: "output", job_id: result.job_id, wait_seconds: 1 });
    }
    return result;
  } finally {
    refreshAll();
  }
}

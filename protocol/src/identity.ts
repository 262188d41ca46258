import { readFileSync } from 'node:fs';
import type { RuntimePaths } from './paths.js';

/** The content of `runtime.lock`. It outlives its daemon, so it proves nothing without the lock itself. */
export interface RuntimeIdentity {
  pid: number;
  /** A restart passes it on. */
  instance_token: string;
  runtime_version: string;
  /** The directory of its `crewd` package. */
  installation: string;
  project_id: string;
  socket_path: string;
}

export function readIdentity(paths: RuntimePaths): RuntimeIdentity | undefined {
  try {
    const identity = JSON.parse(readFileSync(paths.lock, 'utf8')) as RuntimeIdentity;
    return Number.isInteger(identity.pid) && identity.pid > 0 && identity.socket_path ? identity : undefined;
  } catch {
    // Absent, or caught between a new daemon's truncate and write.
    return undefined;
  }
}

export const PROTOCOL_VERSION = { major: 1, minor: 0 } as const;

/** The version of the plugin contract. */
export const PLUGIN_API_VERSION = '1.1.0';
/** Every version that is still served. A manifest's `apiVersion` range must cover one of them. */
export const PLUGIN_API_VERSIONS: readonly string[] = ['1.0.0', PLUGIN_API_VERSION];

export const FINAL_STATES = ['succeeded', 'failed', 'cancelled', 'lost'] as const;
export const WAITING_STATES = ['waitingUser', 'waitingPeer', 'paused'] as const;
export const RUN_STATES = ['queued', 'starting', 'working', ...WAITING_STATES, ...FINAL_STATES] as const;
export type RunState = (typeof RUN_STATES)[number];
export type FinalState = (typeof FINAL_STATES)[number];

export function isFinal(state: RunState): state is FinalState {
  return (FINAL_STATES as readonly RunState[]).includes(state);
}

export function isWaiting(state: RunState): boolean {
  return (WAITING_STATES as readonly RunState[]).includes(state);
}

/** Narrowest first. */
export const PERMISSION_MODES = ['readonly', 'default', 'max'] as const;
export type PermissionMode = (typeof PERMISSION_MODES)[number];

export const ROLES = ['leader', 'operator', 'display', 'workerMcp'] as const;
export type Role = (typeof ROLES)[number];

/** The first bytes on an attach socket. They tell a live keeper from a stale socket. */
export const ATTACH_MARKER = 'CREWATTACH1\n';

/** What `serve` exits with when another daemon holds the repository's lock (EX_TEMPFAIL). */
export const EXIT_ALREADY_RUNNING = 73;

/** Holds, in a worker's environment, the token that lets it call the worker methods as its own run. */
export const SCOPE_TOKEN_VARIABLE = 'CREW_WORKER_SCOPE_TOKEN';

/** Stands where an id is required and there is no such record. */
export const NIL_ID = '00000000-0000-0000-0000-000000000000';

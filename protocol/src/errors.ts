/** The JSON-RPC number of each reason. A reason is a broad kind of error, and `ERRORS` divides it. */
export const ERROR_CODES = {
  parse_error: -32700,
  invalid_request: -32600,
  method_not_found: -32601,
  invalid_params: -32602,
  internal_error: -32603,
  not_initialized: -32001,
  incompatible_version: -32002,
  capability_unsupported: -32003,
  sequence_pruned: -32004,
  adapter_unavailable: -32005,
  rate_limited: -32006,
  profile_required: -32007,
  illegal_transition: -32100,
  quarantined: -32101,
  limit_reached: -32102,
  unverified: -32103,
  restarting: -32104,
} as const;

export type ErrorReason = keyof typeof ERROR_CODES;

/** The catalogue: every `data.code` that the daemon or a command gives, its reason and its meaning. A code never changes. */
export const ERRORS = {
  parse_error: ['parse_error', 'The line is not JSON'],
  invalid_request: ['invalid_request', 'The frame is no JSON-RPC request, or is too large'],
  already_initialized: ['invalid_request', 'The connection has already called `initialize`'],
  not_initialized: ['not_initialized', 'The connection has not called `initialize`'],
  incompatible_version: ['incompatible_version', 'The client and the daemon share no protocol version'],
  method_not_found: ['method_not_found', 'There is no such method'],
  role_not_allowed: ['method_not_found', "The method is not for the caller's role"],

  bad_params: ['invalid_params', 'A value does not have the required form'],
  params_conflict: ['invalid_params', 'The params contradict each other, or the records that they name'],
  ambiguous: ['invalid_params', 'The params fit more than one record'],
  text_empty: ['invalid_params', 'A text is blank'],
  text_too_large: ['invalid_params', 'A text is over its limit'],
  secret_in_params: ['invalid_params', 'A value that would be stored exactly holds a secret'],
  not_found: ['invalid_params', 'There is no such record, or none that the caller may see'],
  cursor_unknown: ['invalid_params', 'The sequence or cursor is not from this journal'],
  stale_revision: ['invalid_params', 'The task, its brief or the branch is at another revision'],
  already_set: ['invalid_params', 'That name, key or setting already has another value'],
  already_decided: ['invalid_params', 'The request or question has been settled in another way'],
  not_answered: ['invalid_params', 'The question has no answer'],
  not_applicable: ['invalid_params', 'The method does not apply to a record of that kind'],
  not_owner: ['invalid_params', 'The task belongs to another leader, which is connected'],
  not_allowed: ['invalid_params', 'The caller may not ask for that'],
  person_required: ['invalid_params', 'Only a person may decide the approval'],
  inside_worker: ['invalid_params', "A worker's process tried to connect in another role"],
  bad_token: ['invalid_params', "The scope token is missing, or is not that of the caller's live worker"],
  bad_config: ['invalid_params', 'A config layer cannot be used'],
  bad_plan: ['invalid_params', 'A plan cannot be used'],
  config_untrusted: ['invalid_params', "The key is in the project's config, which is not trusted"],
  not_configured: ['invalid_params', 'The config lacks a key that the method needs'],
  run_busy: ['invalid_params', "The run's turn is still open"],
  run_ended: [
    'invalid_params',
    'The run has ended. The reason is `illegal_transition` if the call would change its state',
  ],
  no_display: ['invalid_params', 'No display can open a pane where the caller is'],
  no_live_worker: ['invalid_params', "The run's worker is not running"],
  session_in_use: ['invalid_params', 'Another open run is continuing that conversation'],
  not_repeatable: ['invalid_params', "The earlier run's prompt or session cannot be used again"],
  no_workspace: ['invalid_params', 'The run has no workspace of its own'],
  workspace_in_use: ['invalid_params', 'An open run or another lease holds the workspace'],
  workspace_gone: ['invalid_params', 'The workspace is released, deleted or not ready'],
  repository_gone: ['invalid_params', "The repository's directory has been deleted"],
  no_first_commit: ['invalid_params', 'An isolated workspace needs a repository with a commit'],
  git_operation_in_progress: [
    'invalid_params',
    'A rebase, merge or the like is in progress in the checkout or the workspace',
  ],
  clone_failed: ['invalid_params', 'git could not clone the project'],
  file_unusable: ['invalid_params', 'A file or directory cannot be read or written, or is of the wrong kind'],
  daemon_in_use: ['invalid_params', 'The daemon has live workers or other connections'],

  capability_unsupported: ['capability_unsupported', 'The adapter cannot do that'],
  conformance_failed: ['capability_unsupported', 'The adapter has failed a core scenario'],
  setup_unusable: ['capability_unsupported', 'The vendor cannot run as it is set up'],
  adapter_unavailable: ['adapter_unavailable', 'The adapter or its vendor is missing, is disabled, or did not start'],
  profile_required: ['profile_required', 'A worker for an installed adapter needs a profile'],
  sequence_pruned: ['sequence_pruned', 'Retention has deleted events after that sequence'],
  rate_limited: ['rate_limited', 'The worker has made too many writing calls this minute'],
  illegal_transition: ['illegal_transition', 'The run cannot go from its state to that one'],
  run_not_ended: ['illegal_transition', 'The run to be retried is still open'],
  start_cancelled: ['illegal_transition', 'The run was cancelled before its worker started'],
  quarantined: ['quarantined', 'The run is in quarantine'],
  unverified: ['unverified', '`verify.command` has not passed on those files'],
  budget_spent: ['limit_reached', 'A plan has cost its `maxCostUsd`'],
  too_many_workers: ['limit_reached', '`limits.maxConcurrentWorkers` is reached'],
  too_many_sessions: ['limit_reached', '`limits.maxLiveSessions` is reached'],
  too_many_pending: ['limit_reached', 'Earlier requests, messages, questions or verifications must end first'],
  too_large: ['limit_reached', "A reply, a copy or git's output is over its limit"],
  daemon_busy: ['limit_reached', 'The daemon is making a workspace or verifying, and cannot restart yet'],
  restarting: ['restarting', 'The daemon is restarting, and did nothing'],

  daemon_stopping: ['internal_error', 'The daemon is stopping'],
  machine_unreachable: ['internal_error', 'The machine cannot be reached, or Crew there cannot be used'],
  interrupt_failed: ['internal_error', 'The vendor did not stop its turn in time'],
  prepare_failed: ['internal_error', 'A step of `workspace.prepare` failed'],
  git_failed: ['internal_error', 'git is missing, or failed'],
  merge_conflict: ['internal_error', 'The work conflicts with the checkout or the branch, or has conflict markers'],
  forge_failed: ['internal_error', '`gh` is missing, or failed'],
  file_damaged: ['internal_error', 'A stored artifact or brief is missing, or does not match its hash'],
  journal_unwritable: ['internal_error', 'The journal could not be written, so nothing was changed'],
  internal_error: ['internal_error', 'Any other failure'],
  bad_usage: ['invalid_params', 'Of a command: it, a flag or an argument is unknown or wrong'],
  no_daemon: ['internal_error', 'Of a command: no daemon runs, and this command starts none'],
  daemon_not_started: ['internal_error', 'Of a command: the daemon could not start'],
  daemon_unresponsive: ['internal_error', 'Of a command: the daemon runs, but does not answer'],
  connection_lost: ['internal_error', 'Of a command: the daemon went away before it answered'],
  timed_out: ['internal_error', 'Of a command: `--timeout` ran out'],
  not_delivered: [
    'internal_error',
    'Of a command: the message or the decision did not reach the worker, or may not have',
  ],
  turn_interrupted: ['internal_error', 'Of a command: the turn was interrupted'],
  turn_unreadable: ['internal_error', "Of a command: the adapter could not read the turn's answer"],
  api_error: ['internal_error', "Of a command: the turn ended in an error of the vendor's API"],
  quota_exhausted: ['internal_error', 'Of a command: the turn ended because a quota ran out'],
  not_landed: ['internal_error', "Of a command: some run's work did not land"],
  plan_unfinished: ['internal_error', "Of a command: some of a plan's tasks have not landed"],
  push_failed: ['internal_error', 'Of a command: git could not push the branch'],
  cleanup_failed: ['internal_error', 'Of a command: the workspace could not be saved or removed'],
  records_unread: ['internal_error', "Of a command: some repository's records could not be read"],
  command_failed: ['internal_error', 'Of a command: any other failure that has a remedy'],
} as const satisfies Record<string, readonly [ErrorReason, string]>;

export type ErrorCode = keyof typeof ERRORS;

export interface ErrorData {
  /**
   * The error's code in `ERRORS`. A daemon of the first release sends none, and the client then puts the reason here.
   */
  code: ErrorCode;
  reason: ErrorReason;
  remedy: string;
  [detail: string]: unknown;
}

/** A failure that the user can act on: the message is its cause, and it always has a remedy. */
export class CrewError extends Error {
  override readonly name: string = 'CrewError';
  readonly remedy: string;
  /** The catalogue's code, for a command's JSON output. */
  readonly catalogueCode: ErrorCode | undefined;

  constructor(message: string, remedy: string, options?: ErrorOptions & { code?: ErrorCode }) {
    super(message, options);
    this.catalogueCode = options?.code;
    this.remedy = remedy;
  }
}

/** A `CrewError` from the catalogue, as it crosses the socket in either direction. */
export class RpcError extends CrewError {
  override readonly name: string = 'RpcError';
  readonly code: number;
  readonly data: ErrorData;

  /**
   * `kind` is a code from the catalogue. To rebuild an error received on the socket, pass its reason as `kind` and its
   * code in `details`.
   */
  constructor(kind: ErrorCode | ErrorReason, message: string, remedy: string, details: Record<string, unknown> = {}) {
    super(message, remedy);
    const reason = kind in ERRORS ? ERRORS[kind as ErrorCode][0] : (kind as ErrorReason);
    this.code = ERROR_CODES[reason];
    this.data = { code: kind as ErrorCode, ...details, reason, remedy };
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function systemCodeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}

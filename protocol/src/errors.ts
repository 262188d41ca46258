/** Every error that the daemon answers with. The build copies it into `docs/protocol.md`. */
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

export interface ErrorData {
  reason: ErrorReason;
  remedy: string;
  [detail: string]: unknown;
}

/** A failure that the user can act on: the message is its cause, and it always has a remedy. */
export class CrewError extends Error {
  override readonly name: string = 'CrewError';
  readonly remedy: string;

  constructor(message: string, remedy: string, options?: ErrorOptions) {
    super(message, options);
    this.remedy = remedy;
  }
}

/** A `CrewError` from the catalogue, as it crosses the socket in either direction. */
export class RpcError extends CrewError {
  override readonly name: string = 'RpcError';
  readonly code: number;
  readonly data: ErrorData;

  constructor(reason: ErrorReason, message: string, remedy: string, details: Record<string, unknown> = {}) {
    super(message, remedy);
    this.code = ERROR_CODES[reason];
    this.data = { ...details, reason, remedy };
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

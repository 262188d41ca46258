import { isDeepStrictEqual } from 'node:util';
import { messageOf, RpcError } from '@crewd/protocol';
import type { Attention } from '@crewd/protocol';
import type { AdapterCapabilities } from '@crewd/protocol/plugin';

/** How the detail of a scenario begins that passed without trying the plugin. */
export const NOT_DECLARED = 'not declared';
export const NO_CLAIM: string = `${NOT_DECLARED}, so there is no claim to try`;

/** Skips a scenario that could not be run. A skip counts neither for nor against the plugin. */
export class Skip extends Error {}

/** Skips this scenario and all later ones, because the machine, the user's account or a dialog blocks them all. */
export class SkipAll extends Skip {}

/** Fails a scenario, but applies the given downgrades in place of all the scenario's own. */
export class PartialFail extends Error {
  readonly downgrades: Partial<AdapterCapabilities>;

  constructor(message: string, downgrades: Partial<AdapterCapabilities>) {
    super(message);
    this.downgrades = downgrades;
  }
}

export function check(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Error(message);
}

export function checkEqual(what: string, actual: unknown, expected: unknown): void {
  check(
    isDeepStrictEqual(actual, expected),
    `${what}: got ${JSON.stringify(actual)}, expected ${JSON.stringify(expected)}`,
  );
}

/**
 * Checks the output token count. Call it last, because a mismatch downgrades only `usage` and implies that the rest of
 * the scenario passed.
 */
export function checkOutputTokens(outputTokens: number | null, expected: number, hint: string = ''): void {
  if (outputTokens === expected) return;
  throw new PartialFail(`it counted ${outputTokens} output tokens, and the model gave ${expected}${hint}`, {
    usage: 'none',
  });
}

export function isUnsupported(error: unknown): boolean {
  return error instanceof RpcError && error.data.reason === 'capability_unsupported';
}

/** Checks that the host refuses an operation that the adapter does not declare. Returns the scenario's detail text. */
export async function checkRefused(what: string, attempt: Promise<unknown>): Promise<string> {
  const error = await attempt.then(
    () => new Error(`the host did not refuse ${what}`),
    (refusal: unknown) => refusal,
  );
  if (!isUnsupported(error)) throw error;
  return `${NOT_DECLARED}, and the host refuses ${what}`;
}

/**
 * Skips the remaining scenarios after a sandbox could not be set up. A machine fault, such as a full disk, is not the
 * plugin's failure.
 */
export function throwSetupFailure(cause: unknown): never {
  throw new SkipAll(`no sandbox could be set up: ${messageOf(cause)}`);
}

/**
 * Whether the attention only reports an unrecognised screen. Scenarios wait through these, because a screen can stall
 * on a loaded machine and then continue.
 */
export function isUnknownScreen(attention: Pick<Attention, 'unknownScreen'> | null): boolean {
  return attention?.unknownScreen ?? false;
}

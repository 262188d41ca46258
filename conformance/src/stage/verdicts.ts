import { isDeepStrictEqual } from 'node:util';
import { messageOf, RpcError, UNKNOWN_SCREEN } from '@crewd/protocol';
import type { Attention } from '@crewd/protocol';
import type { AdapterCapabilities } from '@crewd/protocol/plugin';

/** The scenario could not be tried, which proves and disproves nothing. */
export class Skip extends Error {}

/** The machine, the user's account or a dialog stands in the way, of this scenario and of all after it. */
export class Wall extends Skip {}

/** A fail that disproves only part of what its scenario stands for. */
export class PartialFail extends Error {
  readonly downgrades: Partial<AdapterCapabilities>;

  constructor(message: string, downgrades: Partial<AdapterCapabilities>) {
    super(message);
    this.downgrades = downgrades;
  }
}

export function check(holds: unknown, otherwise: string): asserts holds {
  if (!holds) throw new Error(otherwise);
}

export function checkEqual(what: string, actual: unknown, expected: unknown): void {
  check(
    isDeepStrictEqual(actual, expected),
    `${what}: got ${JSON.stringify(actual)}, expected ${JSON.stringify(expected)}`,
  );
}

/** A miscount says nothing against the rest of a scenario, so check it last. */
export function checkCounted(outputTokens: number | null, expected: number): void {
  if (outputTokens === expected) return;
  throw new PartialFail(`it counted ${outputTokens} output tokens, and the model gave ${expected}`, { usage: 'none' });
}

export function isUnsupported(error: unknown): boolean {
  return error instanceof RpcError && error.data.reason === 'capability_unsupported';
}

/** For what an adapter does not declare. Gives the scenario's detail. */
export async function checkRefused(what: string, attempt: Promise<unknown>): Promise<string> {
  const error = await attempt.then(
    () => new Error(`the host did not refuse ${what}`),
    (refusal: unknown) => refusal,
  );
  if (!isUnsupported(error)) throw error;
  return `not declared, and the host refuses ${what}`;
}

/** A fault of the machine, such as a full disk, says nothing against the plugin. */
export function cannotSetUp(cause: unknown): never {
  throw new Wall(`no sandbox could be set up: ${messageOf(cause)}`);
}

/** A screen that stands still on a loaded machine is reported so, and then goes on. */
export function isUnknownScreen(attention: Pick<Attention, 'detail'> | null): boolean {
  return attention?.detail.includes(UNKNOWN_SCREEN) ?? false;
}

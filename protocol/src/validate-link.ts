import validators from '../generated/link-validators.cjs';
import type { RELAYED_EVENTS } from './link.js';
import type { MethodName } from './schemas/methods/index.js';
import { problemOf } from './validate.js';
import type { Problem } from './validate.js';

/** Checks a result or an event's payload that another machine has sent, and deletes the keys that it should not have. */
export function findLinkProblem(
  name: MethodName | (typeof RELAYED_EVENTS)[number],
  value: unknown,
): Problem | undefined {
  const validate = validators[name]!;
  return validate(value) ? undefined : problemOf(validate.errors!);
}

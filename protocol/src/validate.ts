import type { ErrorObject } from 'ajv';
import { closest } from 'fastest-levenshtein';
import validators from '../generated/validators.cjs';
import type { InputName } from './schemas/inputs.js';
import type { MethodName } from './schemas/methods/index.js';

export interface Problem {
  /** A JSON path such as `$.limits.maxLiveSessions`. */
  path: string;
  /** A sentence that starts with the path. */
  message: string;
}

const SHOWN_KEY_CHARS = 64;

function jsonPath(keys: string[]): string {
  const steps = keys.map((key) => {
    if (/^\d+$/.test(key)) return `[${key}]`;
    return /^[\w$-]{1,64}$/.test(key) ? `.${key}` : `[${JSON.stringify(key.slice(0, SHOWN_KEY_CHARS))}]`;
  });
  return `$${steps.join('')}`;
}

/**
 * Picks the error to report: the deepest specific one. In a union, that is the error of the branch whose tag matched.
 */
function mostSpecific(errors: ErrorObject[]): ErrorObject {
  const depth = ({ instancePath }: ErrorObject): number => instancePath.split('/').length;
  const specific = errors.filter(({ keyword }) => keyword !== 'anyOf' && keyword !== 'const');
  return (specific.length > 0 ? specific : errors).reduce((best, next) => (depth(next) > depth(best) ? next : best));
}

/** Turns ajv's errors into one problem. The message never repeats a value, which could be a secret. */
export function problemOf(errors: ErrorObject[]): Problem {
  const error = mostSpecific(errors);
  const params = error.params as Record<string, unknown>;
  const schema = error.parentSchema as { title?: string; properties?: object } | undefined;
  const keys = error.instancePath
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  const problem = (complaint: string, key?: unknown): Problem => {
    const path = jsonPath(typeof key === 'string' ? [...keys, key] : keys);
    return { path, message: `${path} ${complaint}` };
  };

  switch (error.keyword) {
    case 'required':
      return problem('is required', params.missingProperty);
    case 'additionalProperties': {
      const known = Object.keys(schema?.properties ?? {});
      const given = String(params.additionalProperty).slice(0, SHOWN_KEY_CHARS).toLowerCase();
      const lowered = known.map((key) => key.toLowerCase());
      const nearest = known[lowered.indexOf(closest(given, lowered))];
      const hint = nearest === undefined ? 'known: none' : `nearest: ${nearest}; known: ${known.join(', ')}`;
      return problem(`is not a known key (${hint})`, params.additionalProperty);
    }
    case 'enum':
      return problem(`must be one of ${(params.allowedValues as unknown[]).join(', ')}`);
    case 'pattern':
      return problem(schema?.title ? `must be ${schema.title}` : `must match ${String(params.pattern)}`);
    default:
      return problem(error.message ?? 'is not valid');
  }
}

/** Checks a method's params, or another input, with its precompiled validator. */
export function findProblem(name: MethodName | InputName, value: unknown): Problem | undefined {
  const validate = validators[name]!;
  return validate(value) ? undefined : problemOf(validate.errors!);
}

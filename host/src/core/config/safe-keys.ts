// What a project's config may set without trust. A key that is not listed here needs trust.
import { isDeepStrictEqual } from 'node:util';
import { PERMISSION_MODES } from '@crewd/protocol';
import type { ConfigLayer } from '@crewd/protocol';

/** One value of a layer. */
export interface Setting {
  /** Its JSON path, such as `$.limits.maxTokensPerRun`. */
  path: string;
  /** The keys that lead to it. */
  keys: string[];
  /** The path without `$.` or an adapter's name, as the lists below have it. */
  kind: string;
  value: unknown;
}

/** Whether a value is at least as strict as the one that it would replace. */
type IsAsStrict = (value: unknown, earlier: unknown) => boolean;

const isNoMore: IsAsStrict = (value, earlier) => Number(value ?? Infinity) <= Number(earlier ?? Infinity);

/** For a key whose values are listed from the strictest to the loosest. */
function inOrder(...values: readonly unknown[]): IsAsStrict {
  return (value, earlier) => values.indexOf(value) <= values.indexOf(earlier);
}

/** These protect nothing. */
const HARMLESS = ['$schema', 'display.backend', 'display.closeOnExit', 'adapters.model', 'adapters.mode'];

/** These are safe unless they loosen a value that an earlier layer sets. Where both directions lose something, any change does. */
const LIMITING: Record<string, IsAsStrict> = {
  'limits.maxConcurrentWorkers': isNoMore,
  'limits.maxLiveSessions': isNoMore,
  'limits.inactivityTimeoutSec': isNoMore,
  'limits.totalTimeoutSec': isNoMore,
  'limits.maxTokensPerRun': isNoMore,
  'limits.maxCostPerRun': isNoMore,
  'limits.orphanGraceSec': isDeepStrictEqual,
  'workspace.defaultMode': (value, earlier) =>
    inOrder('isolated', 'copy', 'shared')(sameMode(value), sameMode(earlier)),
  'workspace.copyMaxBytes': isNoMore,
  'workspace.copyMaxFiles': isNoMore,
  'dashboard.enabled': inOrder(false, true),
  'dashboard.port': isDeepStrictEqual,
  // Keeping more loses nothing.
  'retention.period': (value, earlier) => hoursOf(value as string) >= hoursOf(earlier as string),
  'retention.maxRuns': (value, earlier) => isNoMore(earlier, value),
  'verify.timeoutSec': isNoMore,
  'verify.concurrency': isNoMore,
  'land.attempts': isNoMore,
  // Patterns only add up. Trust decides whether they also apply to requests for approval.
  'security.patterns': () => true,
};

/** These grant permissions. Without trust they may not loosen the default either. `needsTrust` are the loosening values. */
const PERMITTING: Record<string, { isAsStrict: IsAsStrict; needsTrust: unknown[] }> = {
  'adapters.enabled': { isAsStrict: inOrder(false, true), needsTrust: [true] },
  'adapters.ignoreConformance': { isAsStrict: inOrder(false, true), needsTrust: [true] },
  'adapters.permissionMode': { isAsStrict: inOrder(...PERMISSION_MODES), needsTrust: ['default', 'max'] },
  'adapters.approver': { isAsStrict: inOrder('human', 'leader'), needsTrust: ['leader'] },
  'adapters.subagents': { isAsStrict: inOrder('cancel', 'quarantine', 'allow'), needsTrust: ['allow'] },
  // A channel can need more of the vendor turned on, such as a repository's own extensions.
  'adapters.delivery': { isAsStrict: inOrder('paste', 'auto', 'channel'), needsTrust: ['auto', 'channel'] },
};

const HOURS: Record<string, number> = { h: 1, d: 24, w: 7 * 24, mo: 30 * 24, y: 365 * 24 };

/** The length of a `retention.period`. */
export function hoursOf(period: string): number {
  return Number.parseInt(period) * HOURS[period.replace(/\d+/, '')]!;
}

function sameMode(mode: unknown): unknown {
  return mode === 'gitWorktree' ? 'isolated' : mode;
}

export function settingsIn(layer: ConfigLayer): Setting[] {
  const under = (keys: string[], value: unknown): Setting[] => {
    const isSection =
      keys.length < (keys[0] === 'adapters' ? 3 : 2) && typeof value === 'object' && !Array.isArray(value);
    if (isSection) return Object.entries(value!).flatMap(([key, inner]) => under([...keys, key], inner));
    const kind = (keys[0] === 'adapters' ? keys.toSpliced(1, 1) : keys).join('.');
    return [{ path: `$.${keys.join('.')}`, keys, kind, value }];
  };
  return under([], layer);
}

/**
 * Says which record of trust covers a setting: that for running code and granting permissions, or that for limits. They
 * are apart so that a change to a limit does not withdraw the trust in a command. Undefined if the key is harmless.
 */
export function trustFor({ kind, value }: Setting): 'code' | 'limits' | undefined {
  if (HARMLESS.includes(kind)) return undefined;
  if (kind in LIMITING) return 'limits';
  return (PERMITTING[kind]?.needsTrust.includes(value) ?? true) ? 'code' : 'limits';
}

/** Whether a setting counts without trust. `earlier` is the value that the layers below set, if they set one. */
export function isSafe({ kind, value }: Setting, earlier: { value: unknown } | undefined, byDefault: unknown): boolean {
  if (HARMLESS.includes(kind)) return true;
  if (kind in LIMITING) return !earlier || LIMITING[kind]!(value, earlier.value);
  // A value that changes nothing is safe under any key.
  const isAsStrict = PERMITTING[kind]?.isAsStrict ?? isDeepStrictEqual;
  return isAsStrict(value, earlier && kind !== 'plugins' ? earlier.value : byDefault);
}

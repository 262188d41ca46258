import { readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import type { ConfigLayer, RuntimePaths } from '@crewd/protocol';
import { hashJson } from '../../system/hashes.js';
import { ensurePrivateDirectory, isInside, writePrivateFiles } from '../../system/private-files.js';

const TRUST_FILE = 'trusted-config.json';

const always = (): boolean => true;
/** For each adapter key that can run code or widen permissions, whether this value does. */
const GUARDED_ADAPTER_KEYS: Record<string, (value: unknown) => boolean> = {
  bin: always,
  extraArgs: always,
  env: always,
  // A channel can need more of the vendor turned on, such as a repository's own extensions.
  delivery: (value) => value !== 'paste',
  enabled: (value) => value === true,
  ignoreConformance: (value) => value === true,
  permissionMode: (value) => value === 'max' || value === 'default',
  approver: (value) => value === 'leader',
  subagents: (value) => value === 'allow',
};

export interface SplitLayer {
  /** The settings that apply without trust. */
  safe: ConfigLayer;
  /** The values that need trust, by JSON path. */
  guarded: Record<string, unknown>;
}

/** Whether a skipped value deserves a warning. A value that only restates a default is skipped silently. */
export function isNotable(value: unknown, path: string): boolean {
  const isEmpty = value === null || (Array.isArray(value) && value.length === 0);
  const isDefault =
    (path.endsWith('.permissionMode') && value === 'default') || (path.endsWith('.delivery') && value === 'auto');
  return !isEmpty && !isDefault && !/\.(enabled|subagents)$/.test(path);
}

export function splitLayer(layer: ConfigLayer): SplitLayer {
  const safe = structuredClone(layer);
  const guarded: Record<string, unknown> = {};
  const guard = (holder: object | undefined, prefix: string, key: string): void => {
    if (!holder || !(key in holder)) return;
    // An empty value is guarded too, since it could erase one of the user's own, such as a restricting argument.
    const value: unknown = (guarded[`${prefix}.${key}`] = Reflect.get(holder, key));
    // The mode `default` stays in the safe layer, since it can narrow the user's mode. `mergeAdapter` stops it from
    // widening one.
    if (key !== 'permissionMode' || value !== 'default') Reflect.deleteProperty(holder, key);
  };
  guard(safe, '$', 'plugins');
  guard(safe.workspace, '$.workspace', 'prepare');
  guard(safe.verify, '$.verify', 'command');
  guard(safe.notify, '$.notify', 'command');
  for (const [name, adapter] of Object.entries(safe.adapters ?? {})) {
    for (const [key, needsTrust] of Object.entries(GUARDED_ADAPTER_KEYS)) {
      if (needsTrust(Reflect.get(adapter, key))) guard(adapter, `$.adapters.${name}`, key);
    }
  }
  return { safe, guarded };
}

/** Whether the repository controls this file, by its name or by where a symlink leads. */
export function isProjectLayer(paths: RuntimePaths, file: string): boolean {
  for (let directory = file; directory !== '/'; directory = join(directory, '..')) {
    try {
      if (isInside(paths.repository, realpathSync(directory))) return true;
    } catch {
      // This path does not exist, so its parent is tried.
    }
  }
  return false;
}

function readTrusted(paths: RuntimePaths): Record<string, string> {
  try {
    return JSON.parse(readFileSync(join(paths.directory, TRUST_FILE), 'utf8')) as Record<string, string>;
  } catch {
    return {};
  }
}

export function isTrusted(paths: RuntimePaths, file: string, guarded: SplitLayer['guarded']): boolean {
  return Object.keys(guarded).length > 0 && readTrusted(paths)[realpathSync(file)] === hashJson(guarded);
}

/** Trusts exactly these values: any later change to one of them needs trust again. */
export function recordTrust(paths: RuntimePaths, file: string, guarded: SplitLayer['guarded']): void {
  ensurePrivateDirectory(paths.directory);
  const trusted = { ...readTrusted(paths), [realpathSync(file)]: hashJson(guarded) };
  writePrivateFiles(paths.directory, { [TRUST_FILE]: `${JSON.stringify(trusted, null, 2)}\n` });
}

import { readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import type { ConfigLayer, RuntimePaths } from '@crewd/protocol';
import { hashJson } from '../../system/hashes.js';
import { ensurePrivateDirectory, isInside, writePrivateFiles } from '../../system/private-files.js';
import { settingsIn, trustFor } from './safe-keys.js';
import type { Setting } from './safe-keys.js';

const TRUST_FILE = 'trusted-config.json';

export const TRUST_REMEDY = "Read the project's config, then allow it with `crewd config trust`.";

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

/** A layer's entries in the trust file: for each kind of trust that it needs, the hash of the values that this covers. */
function entriesFor(file: string, layer: ConfigLayer): Record<'code' | 'limits', [key: string, hash: string]> {
  const hashOf = (kind: 'code' | 'limits'): string =>
    hashJson(
      Object.fromEntries(
        settingsIn(layer).flatMap((each) => (trustFor(each) === kind ? [[each.path, each.value]] : [])),
      ),
    );
  const key = realpathSync(file);
  return { code: [key, hashOf('code')], limits: [`limits:${key}`, hashOf('limits')] };
}

/** The settings of a project's layer that its user has not trusted as they now are. */
export function untrustedSettings(paths: RuntimePaths, file: string, layer: ConfigLayer): Setting[] {
  const guarded = settingsIn(layer).filter((setting) => trustFor(setting) !== undefined);
  if (guarded.length === 0) return [];
  const [trusted, entries] = [readTrusted(paths), entriesFor(file, layer)];
  return guarded.filter((setting) => {
    const [key, hash] = entries[trustFor(setting)!];
    return trusted[key] !== hash;
  });
}

/** Trusts exactly the layer's present values, and gives them. Any later change to one of them needs trust again. */
export function recordTrust(paths: RuntimePaths, file: string, layer: ConfigLayer): Setting[] {
  ensurePrivateDirectory(paths.directory);
  const trusted = { ...readTrusted(paths), ...Object.fromEntries(Object.values(entriesFor(file, layer))) };
  writePrivateFiles(paths.directory, { [TRUST_FILE]: `${JSON.stringify(trusted, null, 2)}\n` });
  return settingsIn(layer).filter((setting) => trustFor(setting) !== undefined);
}

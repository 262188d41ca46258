import { existsSync, readFileSync, statSync } from 'node:fs';
import { RpcError } from '@crewd/protocol';
import type { SetupCheck, SetupRequest } from '@crewd/protocol/plugin';
import { parse as parseJsonc } from 'jsonc-parser';
import type { ParseError } from 'jsonc-parser';
import { parse as parseToml } from 'smol-toml';
import { parse as parseYaml } from 'yaml';
import type { LoadedAdapter } from '../plugins/loaded-adapter.js';

/** One vendor keeps its history of projects beside its settings, which grows to megabytes. */
const MAX_SETTINGS_BYTES = 16 * 1024 * 1024;

export interface VendorSetup {
  request: SetupRequest;
  /** Undefined for an adapter that does not say. */
  delivery: Extract<SetupCheck, { via: string }> | undefined;
  /** One sentence for each settings file that is there and could not be read. */
  warnings: string[];
}

/** Undefined for a file that is missing, too large or malformed. */
function readSettings(path: string): unknown {
  try {
    const stats = statSync(path);
    if (!stats.isFile() || stats.size > MAX_SETTINGS_BYTES) return undefined;
    const text = new TextDecoder().decode(readFileSync(path));
    if (path.endsWith('.toml')) return parseToml(text, { integersAsBigInt: 'asNeeded' });
    if (/\.ya?ml$/.test(path)) return parseYaml(text, { logLevel: 'error' });
    const errors: ParseError[] = [];
    const value: unknown = parseJsonc(text, errors, { allowTrailingComma: true });
    return errors.length === 0 ? value : undefined;
  } catch {
    return undefined;
  }
}

function refusal(cause: string, remedy: string): RpcError {
  return new RpcError('capability_unsupported', `capability_unsupported: ${cause}`, remedy);
}

/** Reads the vendor's settings for its adapter, and refuses a set-up that the adapter says cannot work. */
export function requireUsableSetup(adapter: LoadedAdapter, basics: Omit<SetupRequest, 'settings'>): VendorSetup {
  const files = [...new Set(adapter.settingsFiles(basics))].map((path) => [path, readSettings(path)] as const);
  const request = { ...basics, settings: Object.fromEntries(files.filter(([, value]) => value !== undefined)) };
  const check = adapter.checkSetup(request);
  if (check && 'refusal' in check)
    throw refusal(`${adapter.vendor.title} cannot run as it is set up: ${check.refusal}`, check.remedy);
  if (!check && basics.delivery !== 'auto') {
    const key = `adapters.${adapter.name}.delivery`;
    throw refusal(`${key} is "${basics.delivery}", but that adapter offers no choice`, `Remove ${key} from crew.json.`);
  }
  const warnings = files
    .filter(([path, value]) => value === undefined && existsSync(path) && statSync(path).size > 0)
    .map(([path]) => `${path} could not be parsed, so Crew went by the defaults of ${adapter.vendor.title}`);
  return { request, delivery: check, warnings };
}

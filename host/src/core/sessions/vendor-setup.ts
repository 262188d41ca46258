import { existsSync, readFileSync, statSync } from 'node:fs';
import { RpcError } from '@crewd/protocol';
import type { SetupCheck, SetupRequest } from '@crewd/protocol/plugin';
import { parse as parseJsonc } from 'jsonc-parser';
import type { ParseError } from 'jsonc-parser';
import { parse as parseToml } from 'smol-toml';
import { parse as parseYaml } from 'yaml';
import type { LoadedAdapter } from '../plugins/loaded-adapter.js';

/** What any program needs to find its files, speak the user's language and reach the network. */
const BASE_VARIABLES = `
  HOME PATH USER LOGNAME SHELL TZ TMPDIR XDG_* SSH_AUTH_SOCK
  LANG LANGUAGE LC_* COLORTERM NO_COLOR DO_NOT_TRACK
  HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
  SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO`
  .trim()
  .split(/\s+/);

/**
 * Variables that tell a program it runs inside some agent or multiplexer. A worker that inherited them would refuse to
 * start, or drive its caller's panes. They are listed here as well as by adapters because they can come from a program
 * that has no plugin installed.
 */
const FOREIGN_MARKERS = ['CLAUDECODE', 'HERDR_*', 'TMUX*', 'STY', 'ZELLIJ*', 'CREW_WORKER_*'];

/** The worker talks to the keeper's emulator, whatever terminal the caller has. */
const TERMINAL = { TERM: 'xterm-256color' };

export function matchesAny(name: string, patterns: readonly string[]): boolean {
  return patterns.some((pattern) => (pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern));
}

export function workerEnvironment(
  callerEnv: Record<string, string>,
  allowed: readonly string[],
  markers: readonly string[],
): Record<string, string> {
  const inherited = Object.entries(callerEnv).filter(
    ([name]) =>
      matchesAny(name, [...BASE_VARIABLES, ...allowed]) && !matchesAny(name, [...FOREIGN_MARKERS, ...markers]),
  );
  return { ...Object.fromEntries(inherited), ...TERMINAL };
}

/** The largest settings file that is read. One vendor keeps its project history there, which grows to megabytes. */
const MAX_SETTINGS_BYTES = 16 * 1024 * 1024;

export interface VendorSetup {
  request: SetupRequest;
  /** How prompts will be delivered. Undefined if the adapter has no `checkSetup`. */
  delivery: Extract<SetupCheck, { via: string }> | undefined;
  /** One sentence for each settings file that is there and could not be read. */
  warnings: string[];
}

/** Parses a settings file. Undefined if the file is missing, too large or malformed. */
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
  return new RpcError('setup_unusable', `capability_unsupported: ${cause}`, remedy);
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

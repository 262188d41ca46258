// Codex's config files and the user's `-c` overrides, as far as they bear on a run.
import { join, resolve } from 'node:path';
import type { SetupRequest } from '@crewd/protocol/plugin';
import { parseExtraArgs } from './extra-args.js';

type Request = Omit<SetupRequest, 'settings'>;
type Table = Record<string, unknown>;

export interface Setting {
  value: unknown;
  /** The file or the key of `crew.json` that sets it. */
  source: string;
}

const SYSTEM_CONFIG = '/etc/codex/config.toml';
export const REQUIREMENTS = '/etc/codex/requirements.toml';
const MANAGED_FILES = [REQUIREMENTS, '/etc/codex/managed_config.toml'];

/** The keys under which a provider, an MCP server or the network proxy names variables. */
const NAMES_VARIABLES = /^(env_key|env_http_headers|(\w+_)?env_vars?)$/;
const CLOUD_VARIABLES: [provider: RegExp, variables: string[]][] = [
  [/^amazon-bedrock/, ['AWS_*']],
  [/^gcp$/, ['GOOGLE_*', 'CLOUDSDK_*']],
];

function isTable(value: unknown): value is Table {
  return typeof value === 'object' && value !== null;
}

/** The profile that `--profile` selects, then the user's base config. */
function userFiles({ env, workspace, extraArgs }: Request): string[] {
  const home = resolve(workspace, env.CODEX_HOME || join(env.HOME ?? '/', '.codex'));
  const profile = parseExtraArgs(extraArgs).find(({ flag }) => flag === '--profile')?.value;
  return [...(profile ? [`${profile}.config.toml`] : []), 'config.toml'].map((name) => join(home, name));
}

function projectFiles({ workspace, repository }: Request): string[] {
  return [workspace, repository].map((directory) => join(directory, '.codex/config.toml'));
}

export function settingsFiles(request: Request): string[] {
  return [...MANAGED_FILES, ...projectFiles(request), ...userFiles(request), SYSTEM_CONFIG];
}

/** Enough of TOML for an override's value. Like Codex, it takes what it cannot parse for a string. */
function parseValue(toml: string): unknown {
  const json = toml.replace(/"(?:[^"\\]|\\.)*"|'([^']*)'|([\w-]+)\s*=|=/g, (all, literal?: string, key?: string) => {
    if (literal !== undefined) return JSON.stringify(literal);
    if (key !== undefined) return `"${key}":`;
    return all === '=' ? ':' : all;
  });
  try {
    return JSON.parse(json);
  } catch {
    return toml;
  }
}

/** The layers of config, the strongest first. */
function layersOf(request: SetupRequest, projects: string[]): Setting[] {
  const fromFiles = (paths: string[]): Setting[] =>
    paths.map((path) => ({ value: request.settings[path], source: path }));
  const overrides = parseExtraArgs(request.extraArgs)
    .flatMap(({ override }) => override ?? [])
    .map(({ key, toml }) => ({
      value: key.split('.').reduceRight((inner, name) => ({ [name]: inner }), parseValue(toml)),
      source: 'adapters.codex.extraArgs',
    }));
  const files = [...projects, ...userFiles(request), SYSTEM_CONFIG];
  return [...fromFiles(MANAGED_FILES), ...overrides.toReversed(), ...fromFiles(files)];
}

function find(layers: Setting[], key: string): Setting | undefined {
  const valueIn = (layer: unknown): unknown =>
    key.split('.').reduce((table, name) => (isTable(table) ? table[name] : undefined), layer);
  return layers
    .map(({ value, source }) => ({ value: valueIn(value), source }))
    .find(({ value }) => value !== undefined);
}

/** A project's config counts even before it is trusted, since Codex does not start in it until it is. */
export function settingOf(request: SetupRequest, key: string): Setting | undefined {
  return find(layersOf(request, projectFiles(request)), key);
}

/** A name, a list of names or of `{ name }`, or a table from headers to names. */
function namesIn(value: unknown): unknown[] {
  if (Array.isArray(value)) return value.map((item: unknown) => (isTable(item) ? item.name : item));
  return isTable(value) ? Object.values(value) : [value];
}

function variablesIn(table: unknown): unknown[] {
  if (!isTable(table) || table.enabled === false) return [];
  return Object.entries(table).flatMap(([key, value]) =>
    NAMES_VARIABLES.test(key) ? namesIn(value) : variablesIn(value),
  );
}

/** The variables that the user's config needs. A project's is left out: it must not choose which secrets a worker gets. */
export function variablesFor(request: SetupRequest): string[] {
  const layers = layersOf(request, []);
  const named = layers.flatMap(({ value }) => variablesIn(value));
  const provider = find(layers, 'model_provider')?.value;
  const cloud = CLOUD_VARIABLES.find(([pattern]) => typeof provider === 'string' && pattern.test(provider))?.[1] ?? [];
  const names = named.filter((name): name is string => typeof name === 'string' && /^[A-Za-z_]\w*$/.test(name));
  return [...new Set([...names, ...cloud])];
}

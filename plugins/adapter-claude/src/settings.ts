// Finds and reads the user's settings for Claude Code.
import { join, resolve } from 'node:path';
import type { SetupRequest } from '@crewd/protocol/plugin';

type Request = Omit<SetupRequest, 'settings'>;

export interface Settings {
  disableAllHooks?: boolean;
  allowManagedHooksOnly?: boolean;
  allowManagedModsOnly?: boolean;
  disableSideloadFlags?: boolean;
  axScreenReader?: boolean;
  editorMode?: string;
  env?: Record<string, string | number | boolean>;
  hooks?: Record<string, unknown[]>;
  enabledPlugins?: Record<string, boolean>;
  permissions?: { allow?: string[]; ask?: string[] };
  sandbox?: object;
  mcpServers?: unknown;
  projects?: Record<string, { mcpServers?: unknown }>;
}

export interface Layer {
  /** For messages. */
  source: string;
  settings: Settings;
}

const MANAGED_DIRECTORY: string =
  process.platform === 'darwin' ? '/Library/Application Support/ClaudeCode' : '/etc/claude-code';
export const MANAGED_MCP_FILE: string = join(MANAGED_DIRECTORY, 'managed-mcp.json');
const EXTRA_ARGS = 'the --settings of adapters.claude.extraArgs';

function configDirectory({ env, workspace }: Request): string {
  return resolve(workspace, env.CLAUDE_CONFIG_DIR || `${env.HOME}/.claude`);
}

export function keyBindingsFile(request: Request): string {
  return join(configDirectory(request), 'keybindings.json');
}

/** It holds the user's MCP servers, and older settings such as the editor mode. */
export function accountFile({ env, workspace }: Request): string {
  return resolve(workspace, env.CLAUDE_CONFIG_DIR || `${env.HOME}`, '.claude.json');
}

export function userFile(request: Request): string {
  return join(configDirectory(request), 'settings.json');
}

function managedFiles(request: Request): string[] {
  return [join(MANAGED_DIRECTORY, 'managed-settings.json'), join(configDirectory(request), 'remote-settings.json')];
}

/** Claude Code takes only the last `--settings`, so Crew takes the user's out and joins it to its own. */
export function splitExtraArgs(extraArgs: string[]): { settings: string | undefined; others: string[] } {
  const others: string[] = [];
  let settings: string | undefined;
  for (let index = 0; index < extraArgs.length; index++) {
    const word = extraArgs[index]!;
    if (word === '--settings') settings = extraArgs[++index] ?? '';
    else if (word.startsWith('--settings=')) settings = word.slice('--settings='.length);
    else others.push(word);
  }
  return { settings, others };
}

/** A file of the project: the workspace's own copy first, then the main checkout's. */
function projectFiles({ workspace, repository }: Request, name: string): string[] {
  return [resolve(workspace, name), resolve(repository, name)];
}

function extraFiles(request: Request): string[] {
  const { settings } = splitExtraArgs(request.extraArgs);
  return settings === undefined || settings.trimStart().startsWith('{') ? [] : projectFiles(request, settings);
}

export function settingsFiles(request: Request): string[] {
  return [
    ...[userFile, accountFile, keyBindingsFile].map((file) => file(request)),
    ...['.claude/settings.json', '.claude/settings.local.json'].flatMap((name) => projectFiles(request, name)),
    ...extraFiles(request),
    ...managedFiles(request),
    MANAGED_MCP_FILE,
  ];
}

function isObject(value: unknown): value is Settings {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The first of these files that was read, as a list of one layer. */
export function layerIn({ settings }: SetupRequest, ...paths: string[]): Layer[] {
  const source = paths.find((path) => isObject(settings[path]));
  return source === undefined ? [] : [{ source, settings: settings[source] as Settings }];
}

/** Empty if there is no such argument, or if it cannot be read. */
export function extraLayer(request: SetupRequest): Layer[] {
  try {
    const settings: unknown = JSON.parse(splitExtraArgs(request.extraArgs).settings!);
    return isObject(settings) ? [{ source: EXTRA_ARGS, settings }] : [];
  } catch {
    return layerIn(request, ...extraFiles(request));
  }
}

export function managedLayers(request: SetupRequest): Layer[] {
  return managedFiles(request).flatMap((path) => layerIn(request, path));
}

/** Lowest precedence first. */
export function layersOf(request: SetupRequest): Layer[] {
  return [
    ...layerIn(request, userFile(request)),
    ...layerIn(request, ...projectFiles(request, '.claude/settings.json')),
    ...layerIn(request, ...projectFiles(request, '.claude/settings.local.json')),
    ...extraLayer(request),
    ...managedLayers(request),
  ];
}

/** Where a switch is turned on, if the layer that decides it does so. */
export function sourceOfSwitch(layers: Layer[], key: keyof Settings): string | undefined {
  const deciding = layers.findLast(({ settings }) => settings[key] !== undefined);
  return deciding?.settings[key] === true ? `${key} is true in ${deciding.source}` : undefined;
}

/** Whether a variable is turned on, in the worker's environment or in the `env` of a layer. */
export function isVariableOn({ env }: SetupRequest, layers: Layer[], name: string): boolean {
  const value = layers.findLast(({ settings }) => settings.env?.[name] !== undefined)?.settings.env![name] ?? env[name];
  return /^(1|true|yes|on)$/i.test(String(value));
}

import { join, resolve } from 'node:path';
import type { SetupCheck, SetupRequest } from '@crewd/protocol/plugin';

export const EXTENSION_ID = 'plugin:crew:bridge';
export const FLAGS_VARIABLE = 'COPILOT_CLI_ENABLED_FEATURE_FLAGS';

/** With these Copilot shows no composer, or works in a session or a directory other than the run's. */
const REFUSED_OPTIONS: string[] = `
  -p --prompt --acp --server --headless --ui-server --cloud --ahp --relay --connect
  -r --resume --continue --session-id -C -w --worktree`
  .trim()
  .split(/\s+/);

type Place = Omit<SetupRequest, 'settings'>;

interface Settings {
  defaultPermissionMode?: unknown;
  experimental?: unknown;
  enabledFeatureFlags?: { EXTENSIONS?: unknown };
  feature_flags?: { enabled?: unknown };
  extensions?: { mode?: unknown; disabledExtensions?: unknown };
  continueOnAutoMode?: unknown;
}

export function hasOption({ extraArgs }: Place, ...names: string[]): boolean {
  return extraArgs.some((arg) => names.includes(arg.split('=')[0]!));
}

/** Where Copilot keeps its settings and its sessions. */
export function stateDirectory({ workspace, env, extraArgs }: Place): string {
  const words = extraArgs.flatMap((arg) => arg.split(/(?<=^--config-dir)=/));
  const given = words.find((_word, index) => words[index - 1] === '--config-dir');
  return resolve(workspace, given ?? (env.COPILOT_HOME || `${env.HOME}/.copilot`));
}

/** A repository's own settings cannot hold any of the keys that matter here. */
export function settingsFiles(request: Place): [settings: string, legacySettings: string, mcpServers: string] {
  const directory = stateDirectory(request);
  return [join(directory, 'settings.json'), join(directory, 'config.json'), join(directory, 'mcp-config.json')];
}

/** When Copilot starts, it moves any settings that are still in `config.json` into `settings.json`. */
export function settingsOf(request: SetupRequest): Settings {
  const [current, legacy] = settingsFiles(request).map((path) => request.settings[path] as Settings | undefined);
  return { ...current, ...legacy };
}

function nameOf(request: SetupRequest, key: keyof Settings, detail: string): string {
  const [current, legacy] = settingsFiles(request);
  const isLegacy = (request.settings[legacy] as Settings | null | undefined)?.[key] !== undefined;
  return `${key}${detail} in ${isLegacy ? legacy : current}`;
}

function lists(list: unknown, name: string): boolean {
  return Array.isArray(list) && list.some((item) => String(item).trim().toLowerCase() === name);
}

export function hasExtensionsOn(request: SetupRequest): boolean {
  const { experimental, enabledFeatureFlags, feature_flags: legacyFlags } = settingsOf(request);
  return (
    hasOption(request, '--experimental') ||
    (experimental === true && !hasOption(request, '--no-experimental')) ||
    enabledFeatureFlags?.EXTENSIONS === true ||
    lists(legacyFlags?.enabled, 'extensions') ||
    lists(request.env[FLAGS_VARIABLE]?.split(','), 'extensions')
  );
}

/** The setting that keeps Crew's extension from loading, whatever Copilot is launched with. */
function extensionBlocker(request: SetupRequest): string | undefined {
  const { enabledFeatureFlags, extensions } = settingsOf(request);
  if (enabledFeatureFlags?.EXTENSIONS === false) return nameOf(request, 'enabledFeatureFlags', '.EXTENSIONS is false');
  if (extensions?.mode === 'disabled') return nameOf(request, 'extensions', '.mode is "disabled"');
  const isListed = lists(extensions?.disabledExtensions, EXTENSION_ID);
  return isListed ? nameOf(request, 'extensions', `.disabledExtensions lists ${EXTENSION_ID}`) : undefined;
}

/** Whether Copilot must ask before it acts. Flags in `extraArgs` are the user's choice for Crew's runs, so they hold. */
export function mustAsk(request: SetupRequest): boolean {
  return request.permissionMode !== 'max' && !hasOption(request, '--allow-all', '--yolo', '--allow-all-tools');
}

/** The setting by which Copilot would approve its own requests. No flag overrides it; only the extension can. */
export function selfApproval(request: SetupRequest): string | undefined {
  const { defaultPermissionMode: mode } = settingsOf(request);
  const isWidened = mustAsk(request) && (mode === 'allow-all' || mode === 'assisted');
  return isWidened ? nameOf(request, 'defaultPermissionMode', ` is "${mode}"`) : undefined;
}

export function deliveryFor(request: SetupRequest): Extract<SetupCheck, { via: string }> {
  const { delivery } = request;
  if (delivery !== 'auto') return { via: delivery, reason: `adapters.copilot.delivery is "${delivery}"` };
  const blocker = extensionBlocker(request);
  if (blocker) return { via: 'paste', reason: blocker };
  return hasExtensionsOn(request)
    ? { via: 'channel', reason: 'its extensions are on' }
    : { via: 'paste', reason: "its extensions are off, and turning them on would also run a repository's own" };
}

export function checkSetup(request: SetupRequest): SetupCheck {
  const option = REFUSED_OPTIONS.find((name) => hasOption(request, name));
  if (option) {
    return {
      refusal: `adapters.copilot.extraArgs has ${option}, with which Crew could not follow the run's session`,
      remedy: `Remove ${option} from crew.json.`,
    };
  }
  const delivery = deliveryFor(request);
  const blocker = delivery.via === 'channel' && extensionBlocker(request);
  if (blocker) {
    return {
      refusal: `${delivery.reason}, but ${blocker}`,
      remedy: 'Change that setting, or remove adapters.copilot.delivery from crew.json.',
    };
  }
  const setting = delivery.via === 'paste' && selfApproval(request);
  if (!setting) return delivery;
  return {
    refusal: `${setting}, so it would act unasked in the ${request.permissionMode} permission mode`,
    remedy:
      'Remove that setting, use `--permission max`, or set adapters.copilot.delivery to "channel" in crew.json, ' +
      'which lets Crew switch its own sessions to manual approval.',
  };
}

/** The caller's variables that the user's MCP servers and model provider need. */
export function neededVariables(request: SetupRequest): string[] {
  const { COPILOT_PROVIDER_API_KEY_COMMAND: keyCommand = '' } = request.env;
  const servers = JSON.stringify(request.settings[settingsFiles(request)[2]] ?? '');
  const named = `${servers} ${keyCommand}`.match(/(?<=\$\{?)[A-Za-z_]\w*/g) ?? [];
  // A command that prints a key is usually a cloud's own CLI.
  const clouds = keyCommand === '' ? [] : ['AZURE_*', 'AWS_*', 'CLOUDSDK_*', 'GOOGLE_*'];
  return [...new Set([...named, ...clouds])];
}

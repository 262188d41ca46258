// What the user's set-up means for a run: whether it can work, which way prompts take, and what the worker needs.
import type { HostApi, SetupCheck, SetupRequest } from '@crewd/protocol/plugin';
import {
  accountFile,
  extraLayer,
  isVariableOn,
  keyBindingsFile,
  layerIn,
  layersOf,
  MANAGED_MCP_FILE,
  managedLayers,
  sourceOfSwitch,
  splitExtraArgs,
  userFile,
} from './settings.js';
import type { Settings } from './settings.js';
import type { Keys } from './state.js';

const CLOUD_VARIABLES: Record<string, string[]> = {
  CLAUDE_CODE_USE_BEDROCK: ['AWS_*'],
  CLAUDE_CODE_USE_MANTLE: ['AWS_*'],
  CLAUDE_CODE_USE_ANTHROPIC_AWS: ['AWS_*'],
  CLAUDE_CODE_USE_VERTEX: ['CLOUD_ML_REGION', 'VERTEX_REGION_*', 'GOOGLE_*', 'GCLOUD_*', 'CLOUDSDK_*'],
  CLAUDE_CODE_USE_FOUNDRY: ['AZURE_*'],
};
/** Each turns every hook off. */
const MODES_WITHOUT_HOOKS = { '--bare': 'CLAUDE_CODE_SIMPLE', '--safe-mode': 'CLAUDE_CODE_SAFE_MODE' };
/** Each runs another conversation than Crew's, runs it in another place, or draws no interface. */
const OTHER_SESSION_FLAG = /^(-[pcrw]$|--(print|continue|resume|session-id|worktree|bg|background|cloud|desktop)(=|$))/;
const NEEDS_HOOKS = 'Crew cannot follow Claude Code without hooks.';
const COMMAND_TOOLS = ['Bash', 'PowerShell', 'Monitor'];
const CTRL_C = '\x03';

/** The caller's variables that the user's own settings call for. A project's settings can ask for none. */
export function variablesFor(request: SetupRequest): string[] {
  const layers = [...layerIn(request, userFile(request)), ...extraLayer(request), ...managedLayers(request)];
  const clouds = Object.entries(CLOUD_VARIABLES).filter(([name]) => isVariableOn(request, layers, name));
  const account = layerIn(request, accountFile(request))[0]?.settings;
  const servers = JSON.stringify([account?.mcpServers, account?.projects?.[request.repository]?.mcpServers]);
  return [...clouds.flatMap(([, names]) => names), ...(servers.match(/(?<=\$\{)[A-Za-z_]\w*/g) ?? [])];
}

/** Rules for the commands that the user's settings could let run unasked. A hook, also a plugin's, can allow any. */
export function commandRules(request: SetupRequest): string[] {
  const layers = layersOf(request);
  const hasHooks = ({ hooks, enabledPlugins }: Settings): boolean =>
    Boolean(hooks?.PreToolUse?.length) || Object.values(enabledPlugins ?? {}).some(Boolean);
  if (layers.some(({ settings }) => hasHooks(settings))) return COMMAND_TOOLS;
  return layers
    .flatMap(({ settings }) => settings.permissions?.allow ?? [])
    .filter((rule) => COMMAND_TOOLS.includes(/^\w*(?=\(|$)/.exec(rule)?.[0] ?? ''));
}

/** The keys that submit and interrupt with the user's bindings. Undefined if none that Crew can press submits. */
export function keysOf(host: HostApi, request: SetupRequest): Keys | undefined {
  const { bindings: blocks } = (request.settings[keyBindingsFile(request)] ?? {}) as { bindings?: unknown };
  const bindings = new Map<string | null, unknown>([
    ['\r', 'chat:submit'],
    ['\x1b', 'chat:cancel'],
    [host.keysFor('ctrl+x enter'), 'chat:queueSubmit'],
  ]);
  for (const block of [blocks].flat() as ({ context?: string; bindings?: object } | undefined)[]) {
    if (block?.context !== 'Chat') continue;
    for (const [binding, action] of Object.entries(block.bindings ?? {})) bindings.set(host.keysFor(binding), action);
  }
  const boundTo = (action: string): string | undefined =>
    [...bindings].find(([keys, bound]) => keys !== null && bound === action)?.[0] ?? undefined;
  const submit = boundTo('chat:submit') ?? boundTo('chat:queueSubmit');
  const layers = [...layerIn(request, accountFile(request)), ...layersOf(request)];
  // In vim mode the first Esc only leaves the insert mode. Ctrl-C cannot be bound to anything else.
  const isVim = layers.findLast(({ settings }) => settings.editorMode)?.settings.editorMode === 'vim';
  const interrupt = !isVim && bindings.get('\x1b') === 'chat:cancel' ? '\x1b' : CTRL_C;
  return submit === undefined ? undefined : { submit, interrupt };
}

/** Why prompts could not be pasted, if something stands in the way. */
export function pasteObstacle(host: HostApi, request: SetupRequest): string | undefined {
  if (request.delivery === 'channel') return 'adapters.claude.delivery is "channel"';
  const layers = layersOf(request);
  if (isVariableOn(request, layers, 'CLAUDE_CODE_SKIP_PROMPT_HISTORY'))
    return 'CLAUDE_CODE_SKIP_PROMPT_HISTORY turns off the transcript that Crew would read';
  const isForScreenReader =
    isVariableOn(request, layers, 'CLAUDE_AX_SCREEN_READER') ||
    request.extraArgs.includes('--ax-screen-reader') ||
    sourceOfSwitch(layers, 'axScreenReader') !== undefined;
  if (isForScreenReader) return 'axScreenReader (or CLAUDE_AX_SCREEN_READER) draws no composer that Crew can read';
  if (!keysOf(host, request)) return `${keyBindingsFile(request)} gives chat:submit no key that Crew can press`;
  return undefined;
}

function findRefusal(request: SetupRequest): SetupCheck | undefined {
  const layers = layersOf(request);
  const { settings, others } = splitExtraArgs(request.extraArgs);
  if (settings !== undefined && extraLayer(request).length === 0) {
    const refusal = `adapters.claude.extraArgs has --settings ${settings}, which cannot be read as a JSON object`;
    return { refusal, remedy: 'Correct that file, or its path from the repository.' };
  }
  const flag = others.find((word) => OTHER_SESSION_FLAG.test(word) || Object.hasOwn(MODES_WITHOUT_HOOKS, word));
  if (flag !== undefined)
    return {
      refusal: `adapters.claude.extraArgs has ${flag}`,
      remedy: 'Crew cannot follow Claude Code with that. Remove it.',
    };
  const variable = Object.values(MODES_WITHOUT_HOOKS).find((name) => isVariableOn(request, layers, name));
  if (variable !== undefined) return { refusal: `${variable} is set`, remedy: `${NEEDS_HOOKS} Unset it.` };
  const managed = managedLayers(request);
  const policy = sourceOfSwitch(managed, 'allowManagedHooksOnly') ?? sourceOfSwitch(managed, 'disableAllHooks');
  if (policy) return { refusal: policy, remedy: `${NEEDS_HOOKS} Ask your administrator, or use another adapter.` };
  const switchedOff = sourceOfSwitch(layers, 'disableAllHooks');
  if (switchedOff === undefined) return undefined;
  const override = JSON.stringify(['--settings', '{"disableAllHooks":false}']);
  return {
    refusal: switchedOff,
    remedy: `${NEEDS_HOOKS} Remove that setting or, to turn all hooks on for workers only, set adapters.claude.extraArgs to ${override}.`,
  };
}

export function checkSetup(host: HostApi, request: SetupRequest): SetupCheck {
  const refusal = findRefusal(request);
  if (refusal) return refusal;
  const managed = managedLayers(request);
  const noSideloading = sourceOfSwitch(managed, 'disableSideloadFlags');
  const noWorkerTools =
    noSideloading ??
    (MANAGED_MCP_FILE in request.settings ? `${MANAGED_MCP_FILE} allows no other MCP server` : undefined);
  const reason =
    request.delivery === 'paste'
      ? 'adapters.claude.delivery is "paste"'
      : (noSideloading ?? sourceOfSwitch(managed, 'allowManagedModsOnly'));
  if (reason === undefined) return { via: 'channel', reason: 'its settings allow a hooks module', noWorkerTools };
  const obstacle = pasteObstacle(host, request);
  if (obstacle === undefined) return { via: 'paste', reason, noWorkerTools };
  return { refusal: `${reason}, and ${obstacle}`, remedy: 'Change one of the two.' };
}

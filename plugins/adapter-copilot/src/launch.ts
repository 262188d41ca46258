import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Launch, LaunchRequest, PermissionMode, ToolServer } from '@crewd/protocol/plugin';
import type { ExtensionSettings, Report } from './messages.js';
import {
  deliveryFor,
  EXTENSION_ID,
  FLAGS_VARIABLE,
  hasExtensionsOn,
  hasOption,
  mustAsk,
  neededVariables,
} from './setup.js';

const PERMISSION_ARGS: Record<PermissionMode, string[]> = {
  // A user's hook that allows a call overrides a deny rule, so the tools are removed as well.
  readonly: [
    '--deny-tool=write',
    '--deny-tool=shell',
    '--excluded-tools=bash,local_shell,create,edit,apply_patch,str_replace_editor',
  ],
  default: ['--allow-tool=write'],
  max: ['--allow-all'],
};

/** The server inherits the environment. */
function mcpConfig({ name, command, args }: ToolServer): string {
  return JSON.stringify({ mcpServers: { [name]: { type: 'stdio', command, args, tools: ['*'] } } });
}

/** Only this file can import Copilot's SDK. It holds the socket's path, which a variable would give to every command. */
function extensionEntry(request: LaunchRequest): string {
  const settings: ExtensionSettings = {
    socket: request.bridgeSocket,
    mustAsk: mustAsk(request),
    handover: join(request.directory, 'handover.json'),
  };
  return [
    "import { joinSession } from '@github/copilot-sdk/extension';",
    `import connect from ${JSON.stringify(pathToFileURL(request.bridgeHelper))};`,
    `import { serve } from ${JSON.stringify(new URL('extension.js', import.meta.url))};`,
    `await serve(joinSession, connect, ${JSON.stringify(settings)});`,
  ].join('\n');
}

/** What the channel adds to a launch. `--experimental` would also turn extensions on, but Copilot saves that flag. */
function channelLaunch(request: LaunchRequest): Launch {
  const base = {
    // Without this rule, a dialog asks whether the extension may answer permission requests.
    args: [`--allow-tool=extension-permission-access(${EXTENSION_ID})`],
    files: { 'plugin/extensions/bridge/extension.mjs': extensionEntry(request) },
    bridgeClosed: { report: 'closed' } satisfies Report,
  };
  if (hasExtensionsOn(request)) return base;
  return {
    ...base,
    // With extensions on, the model would get two tools with which to write and run its own.
    args: [...base.args, '--excluded-tools=extensions_manage,extensions_reload'],
    env: { [FLAGS_VARIABLE]: [request.env[FLAGS_VARIABLE], 'EXTENSIONS'].filter(Boolean).join() },
  };
}

export function launch(request: LaunchRequest): Launch {
  const { directory, hookCommand, model, resumeSessionId, freshId, permissionMode, workerTools } = request;
  const { effort } = request.options as { effort?: string };
  const hooks = {
    sessionStart: [{ type: 'command', bash: `${hookCommand} notify sessionStart` }],
    // It need do nothing: with any hook set, Copilot records the turn's end.
    agentStop: [{ type: 'command', bash: 'true' }],
  };
  const channel: Launch = deliveryFor(request).via === 'channel' ? channelLaunch(request) : { args: [] };
  return {
    ...channel,
    args: [
      resumeSessionId === null ? `--session-id=${freshId}` : `--resume=${resumeSessionId}`,
      `--plugin-dir=${join(directory, 'plugin')}`,
      `--add-dir=${join(directory, 'messages')}`,
      // The user's `defaultMode` could be plan, which edits nothing, or autopilot, which asks about nothing.
      ...(hasOption(request, '--mode', '--plan', '--autopilot') ? [] : ['--mode=interactive']),
      ...(workerTools
        ? [`--additional-mcp-config=@${join(directory, 'mcp.json')}`, `--allow-tool=${workerTools.name}`]
        : []),
      ...PERMISSION_ARGS[permissionMode],
      ...channel.args,
      ...(model === null ? [] : [`--model=${model}`]),
      ...(effort === undefined ? [] : [`--reasoning-effort=${effort}`]),
      ...request.extraArgs,
    ],
    variables: neededVariables(request),
    files: {
      'plugin/plugin.json': JSON.stringify({ name: 'crew', version: '1.0.0', hooks: 'hooks.json' }),
      'plugin/hooks.json': JSON.stringify({ version: 1, hooks }),
      ...(workerTools && { 'mcp.json': mcpConfig(workerTools) }),
      ...channel.files,
    },
  };
}

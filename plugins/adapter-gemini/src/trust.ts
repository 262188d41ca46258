// In a folder that it does not trust, Gemini CLI starts no MCP server, and says nothing.
import { dirname, join } from 'node:path';
import type { SetupCheck, SetupRequest } from '@crewd/protocol/plugin';

interface Settings {
  security?: { folderTrust?: { enabled?: boolean } };
}

export function settingsFiles({ env }: Pick<SetupRequest, 'env'>): [settings: string, trust: string] {
  const home = join(env.GEMINI_CLI_HOME ?? env.HOME ?? '/', '.gemini');
  return [join(home, 'settings.json'), env.GEMINI_CLI_TRUSTED_FOLDERS_PATH ?? join(home, 'trustedFolders.json')];
}

function isTrusted(request: SetupRequest): boolean {
  const { workspace, env, extraArgs } = request;
  const [settings, rules] = settingsFiles(request).map((file) => request.settings[file] ?? {});
  const isOff = (settings as Settings).security?.folderTrust?.enabled === false;
  if (isOff || env.GEMINI_CLI_TRUST_WORKSPACE === 'true' || extraArgs.includes('--skip-trust')) return true;
  const covering = Object.entries(rules!).filter(([path, level]) =>
    `${workspace}/`.startsWith(join(level === 'TRUST_PARENT' ? dirname(path) : path, '/')),
  );
  const [nearest] = covering.toSorted(([a], [b]) => b.length - a.length);
  return nearest !== undefined && nearest[1] !== 'DO_NOT_TRUST';
}

export function checkSetup(request: SetupRequest): SetupCheck {
  const noWorkerTools = `Gemini CLI does not trust ${request.workspace}; trust a folder above it there, or put --skip-trust in adapters.gemini.extraArgs`;
  return { via: 'channel', reason: 'it speaks ACP', ...(!isTrusted(request) && { noWorkerTools }) };
}

import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type {
  AcpDescription,
  Action,
  Adapter,
  BasePlugin,
  HostApi,
  Launch,
  LaunchRequest,
  PermissionMode,
  SetupCheck,
  SetupRequest,
} from '@crewd/protocol/plugin';
import { readCall } from './calls.js';
import { readDescription } from './description.js';
import { interpreterFor } from './interpreter.js';
import type { State } from './interpreter.js';
import type { ClientSettings, Order, Report } from './messages.js';

/** Agents take a leading slash for a command, and some a leading dollar sign. */
const COMMANDS = /^\s*[/$]/;

function launch(agent: AcpDescription, title: string, request: LaunchRequest): Launch {
  const { directory, permissionMode, model, resumeSessionId, workerTools, extraArgs } = request;
  const { args = [], env, mode = null } = { ...agent.modes[permissionMode], ...agent.modeFor?.(request) };
  const { asksAboutReads = false, refusePattern } = agent;
  const bridge = { socket: request.bridgeSocket, helper: request.bridgeHelper };
  const settings: ClientSettings = {
    title,
    ...bridge,
    permissionMode,
    mode,
    model,
    resumeSessionId,
    workerTools,
    asksAboutReads,
    refusePattern,
  };
  return {
    wrapper: [process.execPath, fileURLToPath(new URL('client.mjs', import.meta.url)), join(directory, 'client.json')],
    args: [...(agent.args ?? []), ...args, ...extraArgs],
    env: { ...agent.env, ...env },
    files: { 'client.json': JSON.stringify(settings) },
  };
}

function checkSetup(agent: AcpDescription, request: SetupRequest): SetupCheck {
  if (request.delivery !== 'paste') return agent.checkSetup?.(request) ?? { via: 'channel', reason: 'it speaks ACP' };
  return {
    refusal: 'its delivery is "paste", and an ACP agent has no composer',
    remedy: 'Remove that key from crew.json.',
  };
}

function order(message: Order): Action[] {
  return [{ type: 'bridge', message }];
}

const acp: BasePlugin<State> = (host: HostApi, description: unknown): Adapter<State> => {
  const agent = readDescription(description);
  const {
    command,
    title = basename(command),
    install = '',
    versionArgs = ['--version'],
    variables = [],
    markers,
  } = agent;
  const permissionModes = Object.keys(agent.modes) as PermissionMode[];
  const observe = interpreterFor(host, agent);
  return {
    vendor: {
      title,
      command,
      install,
      versionArgs,
      variables,
      markers,
      permissionModes,
      hidesApprovals: true,
      statesSessionCost: true,
    },
    startupOptions: { type: 'object', additionalProperties: false },
    settingsFiles: agent.settingsFiles,
    checkSetup: (request) => checkSetup(agent, request),
    launch: (request) => launch(agent, title, request),
    initialState: ({ freshId, sessionCostUsd = null }) => ({
      launchId: freshId,
      tokenReports: 0,
      earlierUsd: sessionCostUsd,
    }),
    interpret: (state, evidence) => ({
      observations: evidence.kind === 'bridge' ? observe(state, (evidence.message ?? {}) as Report) : [],
      state,
    }),
    // The screen is the client's own. It has no dialogs, and a person's draft is in no prompt's way.
    readScreen: () => ({ shows: 'composer' }),
    deliver: ({ text, messageId }) => ({
      via: 'bridge',
      message: { order: 'prompt', text: host.literal(text, COMMANDS), messageId } satisfies Order,
    }),
    interrupt: () => order({ order: 'cancel' }),
    answerApproval: ({ key, decision, reason }) => order({ order: 'decide', key, decision, reason }),
    readCall: (call) => agent.readCall?.(call) ?? readCall(host, call),
    scripted: agent.scripted,
  };
};

export default acp;

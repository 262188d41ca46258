// Runs inside the daemon, around the adapter under test.
import { subscribe } from 'node:diagnostics_channel';
import { realpathSync } from 'node:fs';
import { basename } from 'node:path';
import { WORKER_TRACE_CHANNEL } from '@crewd/protocol';
import type { WorkerTraceMessage } from '@crewd/protocol';
import type { Adapter, AdapterPlugin, HostApi, Launch, LaunchRequest } from '@crewd/protocol/plugin';
import { mapStrings, withoutPaths } from './placeholders.js';
import { TraceFile } from './trace-file.js';

/**
 * The same request with nothing in it of this machine or this run. Recordings hold the answers to it, so it must
 * gain only keys that an older adapter ignores.
 */
function standardOf({ workerTools, resumeSessionId, model, permissionMode }: LaunchRequest): LaunchRequest {
  const server = {
    name: 'crew_worker',
    command: '/bin/crewd',
    args: ['serve-tools'],
    variables: ['TOKEN'],
    tools: ['crew_send'],
  };
  return {
    at: 0,
    workspace: '/workspace',
    repository: '/workspace',
    directory: '/launch',
    hookCommand: '/launch/hook',
    bridgeSocket: '/launch/bridge',
    bridgeHelper: '/launch/bridge.mjs',
    httpSocket: '/launch/http',
    workerTools: workerTools && server,
    freshId: 'fresh-id',
    resumeSessionId,
    model,
    permissionMode,
    delivery: 'auto',
    settings: {},
    options: {},
    extraArgs: [],
    env: { HOME: '/home/user' },
  };
}

export function shim(plugin: AdapterPlugin, traceDirectory: string, pluginDirectory: string): AdapterPlugin {
  // A wrapper is named by these two, which differ from one installation to the next.
  const installed = { node: process.execPath, plugin: realpathSync(pluginDirectory) };
  const lastScreens = new Map<string, string>();
  subscribe(WORKER_TRACE_CHANNEL, (message) => {
    const { directory, ...line } = message as WorkerTraceMessage;
    // The daemon reads the screen many times over, and only a change or the first reading after evidence tells.
    const screen = line.kind === 'screen' ? JSON.stringify(line) : '';
    if (screen === '' || screen !== lastScreens.get(directory))
      new TraceFile(traceDirectory, basename(directory)).append(line);
    lastScreens.set(directory, screen);
  });

  return (host: HostApi): Adapter => {
    const adapter = plugin(host);
    const launch = (request: LaunchRequest): Launch => {
      const { at, freshId, directory, workspace } = request;
      const standard = mapStrings(adapter.launch(standardOf(request)), (text) => withoutPaths(text, installed));
      new TraceFile(traceDirectory, freshId).append({
        kind: 'launch',
        request: { at, freshId, directory, workspace },
        standard,
      });
      return adapter.launch(request);
    };
    return Object.assign(Object.create(adapter) as Adapter, { launch });
  };
}

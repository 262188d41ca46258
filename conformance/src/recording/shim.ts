// Wraps the adapter under test, inside the daemon, and writes a trace file for each launch.
import { subscribe } from 'node:diagnostics_channel';
import { realpathSync } from 'node:fs';
import { basename } from 'node:path';
import { WORKER_TRACE_CHANNEL } from '@crewd/protocol';
import type { WorkerTraceMessage } from '@crewd/protocol';
import type { Adapter, AdapterPlugin, HostApi, Launch, LaunchRequest } from '@crewd/protocol/plugin';
import { mapStrings, withoutPaths } from './placeholders.js';
import { TraceFile } from './trace-file.js';

/**
 * Returns the request with fixed values for everything specific to this machine or run. Recordings hold the adapter's
 * result for it, so add only keys that an older adapter ignores.
 */
function standardRequest({ workerTools, resumeSessionId, model, permissionMode }: LaunchRequest): LaunchRequest {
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
  // Hide these two paths, which appear in a wrapper's command and differ between installations.
  const installed = { node: process.execPath, plugin: realpathSync(pluginDirectory) };
  const lastScreens = new Map<string, string>();
  subscribe(WORKER_TRACE_CHANNEL, (message) => {
    const { directory, ...line } = message as WorkerTraceMessage;
    // Write a screen only if it changed or is the first after another line, because the daemon reads it many times.
    const screen = line.kind === 'screen' ? JSON.stringify(line) : '';
    if (screen === '' || screen !== lastScreens.get(directory))
      new TraceFile(traceDirectory, basename(directory)).append(line);
    lastScreens.set(directory, screen);
  });

  return (host: HostApi): Adapter => {
    const adapter = plugin(host);
    const launch = (request: LaunchRequest): Launch => {
      const { at, freshId, directory, workspace } = request;
      const standard = mapStrings(adapter.launch(standardRequest(request)), (text) => withoutPaths(text, installed));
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

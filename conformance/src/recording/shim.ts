// Wraps the adapter under test, inside the daemon, and writes a trace file for each launch.
import { subscribe } from 'node:diagnostics_channel';
import { existsSync, realpathSync } from 'node:fs';
import { basename } from 'node:path';
import { unescape } from 'node:querystring';
import { WORKER_TRACE_CHANNEL } from '@crewd/protocol';
import type { WorkerTraceMessage } from '@crewd/protocol';
import type { Adapter, AdapterPlugin, HostApi, Launch, LaunchRequest } from '@crewd/protocol/plugin';
import { mapStrings, withoutPaths } from './placeholders.js';
import type { Paths } from './placeholders.js';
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

/** Refuses a launch that names a file which its package lacks. A replay starts no vendor, and would not notice. */
function requireNamedFiles(launch: unknown, directories: Paths): void {
  mapStrings(launch, (text) => {
    for (const [, name = '', rest = ''] of text.matchAll(/\{\{(\w+)\}\}(?=(\/.*))/g)) {
      if (!Object.hasOwn(directories, name)) continue;
      // The path may be part of a longer text, and may itself hold any of the characters that could end it.
      const ends = [...rest.matchAll(/[\s"'`\\,;:)?#]|$/g)].map(({ index }) => rest.slice(0, index));
      if (!ends.some((path) => existsSync(directories[name] + path) || existsSync(directories[name] + unescape(path))))
        throw new Error(`it names ${ends[0]!.slice(1)}, which its package lacks`);
    }
    return text;
  });
}

export function shim(
  plugin: AdapterPlugin,
  traceDirectory: string,
  packages: Paths,
): (host: HostApi) => Promise<Adapter> {
  const directories = mapStrings(packages, (text) => (text.startsWith('/') ? realpathSync(text) : text)) as Paths;
  // Hide these paths, which appear in a wrapper's command and differ between installations.
  const installed = { node: process.execPath, ...directories };
  const lastScreens = new Map<string, string>();
  subscribe(WORKER_TRACE_CHANNEL, (message) => {
    const { directory, ...line } = message as WorkerTraceMessage;
    // Write a screen only if it changed or is the first after another line, because the daemon reads it many times.
    const screen = line.kind === 'screen' ? JSON.stringify(line) : '';
    if (screen === '' || screen !== lastScreens.get(directory))
      new TraceFile(traceDirectory, basename(directory)).append(line);
    lastScreens.set(directory, screen);
  });

  return async (host: HostApi): Promise<Adapter> => {
    const adapter = await Promise.resolve(plugin(host));
    const launch = (request: LaunchRequest): Launch => {
      const { at, freshId, directory, workspace } = request;
      const standard = mapStrings(adapter.launch(standardRequest(request)), (text) => withoutPaths(text, installed));
      requireNamedFiles(standard, directories);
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

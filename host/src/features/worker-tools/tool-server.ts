import { setTimeout as sleep } from 'node:timers/promises';
import {
  clock,
  connectIfRunning,
  CrewError,
  DisconnectedError,
  missedDaemon,
  pieceAsText,
  SCOPE_TOKEN_VARIABLE,
  toolResult,
} from '@crewd/protocol';
import type { CrewClient, MethodName, Result, RuntimePaths } from '@crewd/protocol';
import type { Invocation } from '../../core/commands/invocation.js';
import { serveTools } from '../../core/commands/mcp-server.js';
import type { ServedTool } from '../../core/commands/mcp-server.js';
import { INSTALLATION } from '../../system/installation.js';
import { readWorkerToolTable } from './tool-table.js';

/** How long a call waits for the daemon. It covers a restart, and is well inside the time that vendors give a tool. */
const DAEMON_WAIT_MS = 15_000;
const POLL_MS = 50;

export interface WorkerIdentity {
  paths: RuntimePaths;
  runId: string;
  scopeToken: string;
}

/**
 * Connects to the daemon, and never starts one. A daemon started here would have the worker's environment, and end with
 * the worker.
 */
async function connect({ paths, runId, scopeToken }: WorkerIdentity, signal: AbortSignal): Promise<CrewClient> {
  const client = { name: 'crewd coordination-mcp', version: INSTALLATION.version };
  for (
    const deadline = clock.now() + DAEMON_WAIT_MS;
    clock.now() < deadline;
    await sleep(POLL_MS, undefined, { signal })
  ) {
    const connection = await connectIfRunning(paths, {
      client,
      auth: { role: 'workerMcp', instanceId: runId, scopeToken },
    });
    if (connection?.session.principal.scopedRunId === runId) return connection;
    if (!connection) continue;
    connection.close();
    throw new CrewError(`the scope token is not for run ${runId}`, "Pass this worker's own run to --run-id.");
  }
  throw new CrewError("Crew's daemon is away, so nothing was done", 'Try again later, or say it in your answer.');
}

/** Calls a method on a new connection, so that an idle worker holds none and a restart breaks none. */
async function callAs(
  worker: WorkerIdentity,
  method: MethodName,
  input: object,
  signal: AbortSignal,
): Promise<unknown> {
  const client = await connect(worker, signal);
  try {
    const result = await client.call(method, input);
    return method === 'coordination/artifactFetch' ? pieceAsText(result as Result<typeof method>) : result;
  } catch (error) {
    if (missedDaemon(error)) return await client.closed.then(() => callAs(worker, method, input, signal));
    if (!(error instanceof DisconnectedError)) throw error;
    throw new CrewError("Crew's daemon went away before it answered", 'The call may or may not have taken effect.');
  } finally {
    client.close();
  }
}

export function workerTools(worker: WorkerIdentity): ServedTool[] {
  return readWorkerToolTable().map(({ method, ...tool }) => ({
    ...tool,
    // They change no file and run nothing. A vendor in its read-only mode may hide any tool that does not say so.
    annotations: { readOnlyHint: true },
    call: (input, signal) => toolResult(method, () => callAs(worker, method, input, signal)),
  }));
}

const INSTRUCTIONS =
  'You are a worker in a crew. These tools reach the leader who gave you your task, and the other workers on it. ' +
  'No tool waits for a reply: end your turn, and the reply comes as a new message. ' +
  'When you have changed files and are done, say so with crew_report.';

export async function coordinationMcp(invocation: Invocation): Promise<void> {
  const scopeToken = process.env[SCOPE_TOKEN_VARIABLE];
  delete process.env[SCOPE_TOKEN_VARIABLE];
  const runId = invocation.text('--run-id');
  if (runId === undefined) throw invocation.misuse('coordination-mcp needs --run-id');
  if (!scopeToken) {
    throw new CrewError(`${SCOPE_TOKEN_VARIABLE} is not set`, 'Crew starts this command itself, inside each worker.');
  }
  await serveTools(workerTools({ paths: invocation.paths, runId, scopeToken }), INSTRUCTIONS);
}

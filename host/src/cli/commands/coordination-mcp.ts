import { CrewError, SCOPE_TOKEN_VARIABLE } from '@crewd/protocol';
import { serveTools } from '../../mcp/tool-server.js';
import { workerTools } from '../../mcp/worker-tools.js';
import type { Invocation } from '../invocation.js';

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

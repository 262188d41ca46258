// An omp extension. It runs inside the worker, under Bun, and tells the keeper what omp does.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ConnectBridge } from '@crewd/protocol/plugin';
import { BRIDGE_VARIABLE } from '../messages.js';
import type { BridgeSettings, Order, Reply, Report } from '../messages.js';
import { Link } from './link.js';
import type { Content, Context, Omp } from './omp-api.js';
import { judge } from './policy.js';

/** Far more than the journal keeps, so that the redactor sees any secret near the cut whole. */
const OUTPUT_CHARS = 64 * 1024;
/** Just after a turn omp is still winding down, and would hold a prompt as a remark on that turn. */
const IDLE_POLL_MS = 2;
const IDLE_TIMEOUT_MS = 5_000;
const NO_MODEL_POLL_MS = 1_000;
const TOOLS_POLL_MS = 10;
/** Enough for an overloaded machine, and less than the host waits before it calls a start stalled. */
const TOOLS_TIMEOUT_MS = 25_000;

const settings = JSON.parse(process.env[BRIDGE_VARIABLE]!) as BridgeSettings;
const { default: connect } = (await import(settings.helper)) as { default: ConnectBridge<Report, Order> };
/** On the global object, because omp may evaluate this module again for a subagent. */
const shared = globalThis as { crewBridgeLink?: Link };
const link: Link = (shared.crewBridgeLink ??= new Link(connect, settings.socket));

function textOf(content: Content = ''): string {
  return typeof content === 'string'
    ? content
    : content.map(({ type, text }) => (type === 'text' ? text : '')).join('');
}

function agentOf({ mode, sessionManager }: Context): string | null {
  return mode === 'tui' ? null : sessionManager.getSessionId();
}

/** An unhandled rejection would end omp. */
function guard(work: Promise<void>): void {
  work.catch((error: unknown) => link.report({ agent: null, event: 'failed', detail: String(error) }));
}

async function obey(omp: Omp, context: Context, order: Order): Promise<void> {
  if (order.order === 'abort') context.abort();
  if (order.order !== 'prompt') return;
  for (let waitedMs = 0; !context.isIdle() && waitedMs < IDLE_TIMEOUT_MS; waitedMs += IDLE_POLL_MS)
    await sleep(IDLE_POLL_MS);
  // Or omp saves nothing until its first reply is complete, and a worker killed before that cannot be resumed.
  await context.sessionManager.ensureOnDisk?.();
  omp.sendUserMessage(order.text);
}

/** MCP servers connect after the session has started, and a first prompt sent before that would lack their tools. */
async function awaitWorkerTools(omp: Omp): Promise<void> {
  const isConnected = (): boolean => settings.workerTools.every((tool) => omp.getActiveTools().includes(tool));
  const deadline = Date.now() + TOOLS_TIMEOUT_MS;
  while (!isConnected() && Date.now() < deadline) await sleep(TOOLS_POLL_MS);
  if (settings.workerTools.length === 0) return;
  await Promise.race([awaitToolChanges(omp), sleep(Math.max(0, deadline - Date.now()), undefined, { ref: false })]);
}

/** omp names a tool as active before its model has it. Changes take turns, so one that changes nothing waits them out. */
function awaitToolChanges(omp: Omp): Promise<void> {
  // Read when its turn comes, so that it undoes no change that was ahead of it.
  const unchanged = { [Symbol.iterator]: (): Iterator<string> => omp.getActiveTools().values() };
  return omp.setActiveTools(Object.assign(omp.getActiveTools(), unchanged));
}

/** With no model or no key, omp drops a prompt without any event, so the bridge says so beforehand. */
async function watchStatus(context: Context): Promise<void> {
  for (let isFirst = true, hasModel = false; !hasModel; isFirst = false) {
    if (!isFirst) await sleep(NO_MODEL_POLL_MS, undefined, { ref: false });
    hasModel = context.model !== undefined && Boolean(await context.modelRegistry.getApiKey(context.model));
    if (isFirst || hasModel) link.report({ agent: null, event: 'status', hasModel });
  }
}

export default function bridge(omp: Omp): void {
  let last: Omit<Reply, 'text' | 'usage'> | null = null;

  omp.on('session_start', (_event, context) => {
    if (agentOf(context) !== null) return;
    link.onOrder = (order) => guard(obey(omp, context, order));
    guard(awaitWorkerTools(omp).finally(() => watchStatus(context)));
  });

  omp.on('agent_start', (_event, context) => {
    last = null;
    link.report({ agent: agentOf(context), event: 'started' });
  });

  omp.on('message_end', ({ message }, context) => {
    const { role, content, attribution, stopReason = '', errorMessage, errorStatus, usage, model } = message;
    const [agent, text] = [agentOf(context), textOf(content)];
    if (role === 'user' && attribution !== 'agent') {
      link.report({ agent, event: 'prompt', text, sessionId: context.sessionManager.getSessionId() });
    }
    if (role !== 'assistant') return;
    last = { stopReason, errorMessage, errorStatus };
    link.report({ agent, event: 'reply', key: randomUUID(), reply: { ...last, text, usage, model } });
  });

  omp.on('tool_call', async ({ toolName, input }, context) => {
    if (settings.workerTools.includes(toolName)) return undefined;
    const verdict = judge(settings.permissionMode, context.cwd, toolName, input);
    if (verdict === 'allow') return undefined;
    const reason = verdict === 'refuse' ? 'This run is read-only.' : await link.ask(agentOf(context), toolName, input);
    return reason === undefined ? undefined : { block: true, reason };
  });

  omp.on('tool_execution_start', ({ toolCallId: callId, toolName: name, args }, context) => {
    const input = JSON.stringify(args ?? {}).slice(0, OUTPUT_CHARS);
    link.report({ agent: agentOf(context), event: 'toolStarted', callId, name, input });
  });

  omp.on('tool_execution_end', ({ toolCallId: callId, isError = false, result }, context) => {
    const output = textOf(result?.content).slice(0, OUTPUT_CHARS);
    link.report({ agent: agentOf(context), event: 'toolEnded', callId, isError, output });
  });

  omp.on('agent_end', ({ willContinue }, context) => {
    // Before a retry, omp starts again by itself.
    if (willContinue) return;
    const agent = agentOf(context);
    link.withdraw((asker) => agent === null || asker === agent);
    link.report({ agent, event: 'ended', last });
  });
}

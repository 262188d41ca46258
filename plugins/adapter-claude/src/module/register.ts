// A hooks module. It runs inside Claude Code, with no Node API, reports what Claude Code does, and submits Crew's prompts.
import type { Engine, On, Row, Step, Stream } from './claude-api.js';
import type { Ending, Order, Report } from './messages.js';
import { run } from './run.js';

const RETRY_MS = 200;
const TOOLS_POLL_MS = 10;
/** Crew's tools connect within a second. After this, the first prompt goes without them. */
const TOOLS_TIMEOUT_MS = 10_000;
/** The hook that names an API error runs beside the end of its turn, and is usually ahead of it. */
const FAILURE_LAG_MS = 1_000;
/** Far more than the journal keeps, so that the redactor sees any secret near the cut whole. */
const OUTPUT_CHARS = 64 * 1024;
/** Enough of a typed prompt to tell whether Crew typed it. */
const RECEIPT_CHARS = 1_000;
const COMMAND_TOOLS = new Set(['Bash', 'PowerShell', 'Monitor']);
const AGENT_TASKS = new Set(['subagent', 'workflow']);
const PERSONS = new Set(['composer', 'bridge']);

interface Turn {
  id: string;
  step: string;
  background: string[];
  isAbortedByCrew?: boolean;
  error?: string;
  detail?: string;
}

/** Work for the loop that `session.start` begins. Claude Code cancels the calls of any other hook with its turn. */
type Job =
  | { job: 'report'; report: Report }
  | { job: 'flush'; resolve: () => void }
  | { job: 'receipt'; messageId: string | null; text: string }
  | { job: 'cost' }
  | { job: 'stopCommand'; taskId: string }
  | { job: 'end'; turn: Turn; reason: Ending['reason'] };

const jobs: Job[] = [];
let onJob: (() => void) | undefined;
/** Crew's messages that Claude Code has yet to accept, oldest first. */
const submitted: string[] = [];
/** The prompt that the next turn answers, if it has one. */
let prompt: { messageId: string | null; text: string } | undefined;
let turn: Turn | undefined;
/** What the session had cost before this worker's first turn in it. */
let earlier: { sessionId: string; key: string; usd: number } | undefined;

function enqueue(job: Job): void {
  jobs.push(job);
  onJob?.();
}

function report(message: Report): void {
  enqueue({ job: 'report', report: message });
}

/** Resolves once the keeper has every report so far. */
function flush(): Promise<void> {
  return new Promise((resolve) => enqueue({ job: 'flush', resolve }));
}

async function perform($: Engine, job: Job): Promise<Report[]> {
  switch (job.job) {
    case 'report':
      return [job.report];
    case 'receipt':
      return [{ event: 'prompt', sessionId: await $.session.id(), messageId: job.messageId, text: job.text }];
    case 'cost':
      return measureCost($);
    case 'end':
      return describeEnd($, job.turn, job.reason);
    case 'stopCommand':
      void $.tool.call({ tool: 'TaskStop', task_id: job.taskId }).catch(() => undefined);
      return [];
    case 'flush':
      return [];
  }
}

function describeFailure(error: unknown): Report[] {
  return [{ event: 'failed', detail: String(error) }];
}

async function sendReports($: Engine): Promise<never> {
  for (;;) {
    if (jobs.length === 0) await new Promise<void>((resolve) => (onJob = resolve));
    const reports: Report[] = [];
    const batch = jobs.splice(0);
    for (const job of batch) reports.push(...(await perform($, job).catch(describeFailure)));
    const request = { method: 'POST', body: JSON.stringify(reports), socketPath: run.socket };
    // Not sent again: the keeper reads a request whose answer came too late, as after the machine has slept.
    if (reports.length > 0) await $.http.fetch('http://localhost/bridge', request).catch(() => undefined);
    for (const job of batch) if (job.job === 'flush') job.resolve();
  }
}

async function submit($: Engine, messageId: string, text: string): Promise<void> {
  submitted.push(messageId);
  report({ event: 'submitted', messageId });
  const { drop } = await $.prompt.submit({ text, asUser: true }).catch((error: unknown) => ({ drop: String(error) }));
  if (drop === undefined) return;
  if (submitted.includes(messageId)) submitted.splice(submitted.indexOf(messageId), 1);
  report({ event: 'refused', messageId, detail: drop });
}

async function abort($: Engine, running: Turn): Promise<void> {
  running.isAbortedByCrew = true;
  // It throws if the turn has just ended.
  await $.turn.abort({ turnId: running.id }).catch(() => undefined);
}

/** MCP servers connect after the session has started, and a first prompt sent before that would lack their tools. */
async function awaitWorkerTools($: Engine, prefix: string): Promise<void> {
  for (let waitedMs = 0; waitedMs < TOOLS_TIMEOUT_MS; waitedMs += TOOLS_POLL_MS) {
    if ((await $.tool.list()).some(({ name }) => name.startsWith(prefix))) return;
    await $.clock.sleep(TOOLS_POLL_MS);
  }
}

async function takeOrders($: Engine): Promise<never> {
  const tools = run.toolPrefix === null ? undefined : awaitWorkerTools($, run.toolPrefix).catch(() => undefined);
  for (let after = 0; ;) {
    try {
      const { text } = await $.http.fetch(`http://localhost/bridge?after=${after}`, { socketPath: run.socket });
      const { messages, next } = JSON.parse(text) as { messages: Order[]; next: number };
      after = next;
      await tools;
      for (const order of messages) {
        if (order.order === 'prompt') void submit($, order.messageId, order.text);
        else if (turn) await abort($, turn);
      }
    } catch {
      await $.clock.sleep(RETRY_MS);
    }
  }
}

async function measureCost($: Engine): Promise<Report[]> {
  const { cost } = await $.session.usage();
  if (!cost || cost.hasUnknownPrice || !earlier || cost.usd < earlier.usd) return [];
  return [{ event: 'cost', key: earlier.key, usd: cost.usd - earlier.usd }];
}

async function describeEnd($: Engine, ended: Turn, reason: Ending['reason']): Promise<Report[]> {
  if (reason === 'error' && ended.error === undefined) await $.clock.sleep(FAILURE_LAG_MS);
  const { rateLimits } = await $.session.usage();
  const renewals = rateLimits.flatMap(({ percentUsed, resetsAt }) =>
    percentUsed >= 100 && resetsAt ? Date.parse(resetsAt) : [],
  );
  const { error, detail, background } = ended;
  const resetsAt = renewals.length > 0 ? Math.max(...renewals) : undefined;
  return [...(await measureCost($)), { event: 'ended', reason, error, detail, resetsAt, background }];
}

function reportRow({ door, origin, agentId, message: { content } }: Row): void {
  const blocks = content.filter(({ type }) => type === 'tool_use' || type === 'tool_result');
  const text = content.map((block) => (block.type === 'text' ? block.text : '')).join('');
  if (agentId === undefined) {
    if (door === 'prompt' && origin.kind === 'plugin' && origin.name === 'crew')
      prompt = { messageId: submitted.shift() ?? null, text: '' };
    // No model wrote this one. It is how Claude Code words an API error.
    else if (door === 'response' && turn && origin.model === '<synthetic>') turn.detail = text;
    else if (door === 'response' && turn && text !== '') report({ event: 'text', text, step: turn.step });
  }
  if (blocks.length === 0) return;
  const cut = (key: string, value: unknown): unknown =>
    key === 'source' ? undefined : typeof value === 'string' ? value.slice(0, OUTPUT_CHARS) : value;
  const shortened = blocks.map((block) =>
    block.type === 'tool_use' ? block : (JSON.parse(JSON.stringify(block, cut)) as typeof block),
  );
  report({ event: 'tools', blocks: shortened });
}

export function register(on: On): void {
  on('session.start', async ($, event, next) => {
    const { state } = await $.session.info();
    report({ event: 'hello' });
    if (state) report({ event: 'state', ...state });
    void takeOrders($);
    void sendReports($);
    return next(event);
  });

  on('session.end', async (_$, event, next) => {
    if (event.reason === 'unload') report({ event: 'unloaded' });
    await flush();
    return next(event);
  });

  on('session.stop', (_$, event, next) => {
    report({ event: 'stopped' });
    return next(event);
  });

  on('session.state', (_$, event, next) => {
    report({ event: 'state', status: event.status, waitingFor: event.waitingFor });
    return next(event);
  });

  // Claude Code does not raise this for the module's own prompts.
  on('prompt.submit', async (_$, event, next) => {
    // Hours after a usage limit, the work may have been given to another worker.
    if (event.origin.kind === 'auto-continuation' && turn?.error === 'rate_limit')
      return { drop: 'A worker of Crew goes on after a usage limit only when it is sent a message.' };
    if (event.turnId !== undefined || !PERSONS.has(event.origin.kind)) return next(event);
    prompt = { messageId: null, text: event.text.slice(0, RECEIPT_CHARS) };
    report({ event: 'submitted', messageId: null });
    // So that the host presses no second Enter, which could confirm what a hook refuses.
    await flush();
    const result = await next(event);
    if (result.drop === undefined) return result;
    if (prompt?.messageId === null) prompt = undefined;
    report({ event: 'refused', messageId: null, detail: result.drop });
    return result;
  });

  on('session.append', (_$, event, next) => {
    reportRow(event);
    return next(event);
  });

  on('turn.start', async ($, event, next) => {
    if (event.agentId !== undefined) {
      report({ event: 'agentStarted', id: event.agentId });
      return next(event);
    }
    turn = { id: event.turnId, step: event.turnId, background: [] };
    if (prompt) enqueue({ job: 'receipt', ...prompt });
    else report({ event: 'started' });
    prompt = undefined;
    const sessionId = await $.session.id();
    if (sessionId !== earlier?.sessionId)
      earlier = { sessionId, key: event.turnId, usd: (await $.session.usage()).cost?.usd ?? 0 };
    return next(event);
  });

  on('turn.step', async function* (_$: Engine, event: Step, next: (event: Step) => Stream): Stream {
    const step = `${event.turnId}:${event.index}`;
    if (turn && event.agentId === undefined) turn.step = step;
    const result = yield* next(event);
    if (result.usage) report({ event: 'usage', step, usage: result.usage });
    enqueue({ job: 'cost' });
    return result;
  });

  on('tool.call', async (_$, event, next) => {
    // A request for permission comes through a settings hook, and must not overtake its own turn.
    await flush();
    const answer = await next(event);
    const { backgroundedByTurnAbort, backgroundTaskId: taskId } = answer.result ?? {};
    // Unlike Esc, an abort leaves a command running, whose end would start another turn.
    if (backgroundedByTurnAbort && taskId !== undefined) enqueue({ job: 'stopCommand', taskId });
    return answer;
  });

  // The user's allow rules, hooks and sandbox can each let a command through unasked.
  on('tool.check', async (_$, event, next) => {
    const mayWrite = run.isReadOnly && COMMAND_TOOLS.has(event.tool) && !event.isReadOnly;
    return mayWrite ? { decision: 'deny' as const, reason: 'This run is read-only.' } : next(event);
  });

  on('tool.run', (_$, event, next) => {
    report({ event: 'running', callId: event.tool_use_id });
    return next(event);
  });

  on('classic.Stop', (_$, event, next) => {
    const tasks = event.background_tasks ?? [];
    if (turn) turn.background = tasks.filter(({ type }) => AGENT_TASKS.has(type)).map(({ id }) => id);
    return next(event);
  });

  on('classic.StopFailure', (_$, event, next) => {
    if (turn && event.agent_id === undefined) turn.error = event.error;
    return next(event);
  });

  on('turn.complete', (_$, event, next) => {
    const ended = turn;
    if (event.agentId !== undefined) {
      enqueue({ job: 'cost' });
      report({ event: 'agentEnded', id: event.agentId });
    } else if (ended) {
      if (event.reason === 'refusal') ended.detail = event.refusal?.explanation ?? 'The model refused to answer.';
      if (event.reason === 'aborted' && !ended.isAbortedByCrew) report({ event: 'stopped' });
      enqueue({ job: 'end', turn: ended, reason: event.reason });
    }
    return next(event);
  });
}

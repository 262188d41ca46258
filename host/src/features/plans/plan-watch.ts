// Follows a plan until it ends: a live table on a terminal, and plain lines elsewhere.
import { CrewError, DisconnectedError, inWords, RpcError } from '@crewd/protocol';
import type { Envelope, PlanTask, ResilientClient } from '@crewd/protocol';
import { widthOf } from '../../core/commands/columns.js';
import { callerEnv } from '../../core/commands/daemon-client.js';
import { oneLine, tell } from '../../core/commands/output.js';
import { shortId } from '../../system/text.js';
import { liveTable } from './plan-wording.js';
import type { Status } from './plan-wording.js';

const FRAME_MS = 250;
/** The most of its time that the daemon spends on a table, which for a large plan is then drawn less often. */
const DAEMON_SHARE = 0.02;
/** How long a command with no terminal waits when all that is left is workers' requests. Somebody may be answering. */
const REQUEST_WAIT_MS = 20_000;
/** The events that change what a table shows. */
const SHOWN = ['planEvent', 'planTaskEvent', 'adapterUsageEvent', 'runAttentionEvent'];

interface View {
  show(envelope: Envelope): void;
  close(): void;
}

/** Tells each change of a task's state in a line. */
class Lines implements View {
  private readonly told = new Map<string, string>();

  constructor(private readonly status: Status) {
    for (const { id, state, reason } of status.tasks) {
      this.told.set(id, `${id}: ${inWords(state)}`);
      if (['running', 'reviewing', 'landing', 'needsYou'].includes(state))
        tell(oneLine(`${id}: ${inWords(state)}${reason ? `: ${reason}` : ''}`, Infinity));
    }
  }

  show({ event }: Envelope): void {
    if (event.type === 'planEvent') {
      const { name, state, reason } = event.payload.plan;
      if (name === this.status.name && reason !== null) this.tellOnce('', `the plan: ${inWords(state)}: ${reason}`);
    }
    if (event.type !== 'planTaskEvent' || event.payload.task.plan !== this.status.name) return;
    const line = this.lineOf(event.payload.task);
    if (line !== undefined) this.tellOnce(event.payload.task.id, line);
  }

  close(): void {}

  private lineOf({ id, state, reason, authors, reviewer, landed, isHalted }: PlanTask): string | undefined {
    const heading = `${id}: ${inWords(state)}`;
    if (state === 'landed') return `${heading} as ${shortId(landed!.commit)}${reason ? `; ${reason}` : ''}`;
    const atWork = (reviewer ? [reviewer] : authors).filter((worker) => worker.state === 'running');
    const runs = atWork.map(({ adapters, runId }) => `${adapters[0]} in run ${shortId(runId!)}`).join(', ');
    if (state === 'needsYou' && !isHalted) return `${heading}: ${reason} (see \`crewd inbox\`)`;
    if (reason !== null) return `${heading}: ${reason}`;
    if (state === 'running' || state === 'reviewing') return runs ? `${heading}: ${runs}` : undefined;
    return heading;
  }

  private tellOnce(key: string, line: string): void {
    if (this.told.get(key) !== line) tell(oneLine(line, Infinity));
    this.told.set(key, line);
  }
}

/** Draws the tasks below the cursor, again after each change, and removes them at the end. */
class LiveTable implements View {
  private drawn: string[] = [];
  private timer: NodeJS.Timeout | undefined;
  private isStale: boolean = false;
  private isClosed: boolean = false;

  constructor(
    private readonly client: ResilientClient,
    private status: Status,
  ) {
    this.draw();
    process.stderr.on('resize', () => this.draw());
  }

  show({ event }: Envelope): void {
    this.isStale ||= SHOWN.includes(event.type);
    if (this.isStale) this.timer ??= setTimeout(() => void this.refresh(), FRAME_MS);
  }

  close(): void {
    clearTimeout(this.timer);
    this.write([]);
    this.isClosed = true;
  }

  private async refresh(): Promise<void> {
    const startedAt = performance.now();
    this.isStale = false;
    this.status = await this.client.call('plan/status', { name: this.status.name }).catch(() => this.status);
    this.draw();
    const restMs = Math.min((performance.now() - startedAt) / DAEMON_SHARE, 8 * FRAME_MS);
    this.timer =
      this.isStale && !this.isClosed ? setTimeout(() => void this.refresh(), Math.max(restMs, FRAME_MS)) : undefined;
  }

  private draw(): void {
    const { columns, rows } = process.stderr;
    // Leaves the last column and the last row free, so that the terminal neither wraps nor scrolls.
    this.write(liveTable(this.status, (columns || 80) - 1, (rows || 24) - 1));
  }

  private write(lines: string[]): void {
    if (this.isClosed) return;
    // A terminal that has become narrower has wrapped what was drawn.
    const columns = process.stderr.columns || 80;
    const height = this.drawn.reduce((sum, line) => sum + Math.max(Math.ceil(widthOf(line) / columns), 1), 0);
    const up = height > 0 ? `\x1b[${height}A` : '';
    process.stderr.write(`\r${up}${lines.map((line) => `\x1b[2K${line}\n`).join('')}\x1b[J`);
    this.drawn = lines;
  }
}

async function untilSettled(client: ResilientClient, name: string, isAttended: boolean): Promise<Status> {
  const wait = (more: { throughRequests?: boolean; timeoutMs?: number }): Promise<Status & { timedOut: boolean }> =>
    client.callUntilAnswered('plan/wait', () => ({ name, callerEnv: callerEnv(), ...more }));
  const requestsIn = ({ tasks }: Status): string =>
    tasks.flatMap(({ hasRequest, commands }) => (hasRequest ? commands : [])).join();
  for (;;) {
    const { timedOut: _timedOut, ...status } = await wait({ throughRequests: isAttended });
    if (isAttended || status.state !== 'needsYou' || requestsIn(status) === '') return status;
    const { timedOut, ...later } = await wait({ throughRequests: true, timeoutMs: REQUEST_WAIT_MS });
    if (!timedOut || (later.state === 'needsYou' && requestsIn(later) === requestsIn(status))) return later;
  }
}

/** Names the step that an event stands for. What each new daemon does again, such as starting a check, has one name. */
function stepOf({ event, sequence }: Envelope): string | undefined {
  if (event.type === 'planTaskEvent') return String(sequence);
  if (event.type !== 'landingEvent') return undefined;
  const { landingId, state, endedAt } = event.payload.landing;
  return [landingId, state, endedAt].join();
}

/** Resolves with the plan once it has ended, or nothing more can happen without a person. */
export async function watchPlan(client: ResilientClient, status: Status): Promise<Status> {
  const { name } = status;
  const isAttended = process.stderr.isTTY && process.env.TERM !== 'dumb';
  const view: View = isAttended ? new LiveTable(client, status) : new Lines(status);
  process.once('SIGINT', () => {
    view.close();
    tell(
      `the plan goes on: \`crewd plan status ${name}\` shows it, and \`crewd plan cancel ${name}\` stops it`,
      'yellow',
    );
    process.kill(process.pid, 'SIGINT');
  });
  try {
    const steps = new Set<string | undefined>([undefined]);
    await client.subscribe(status.sequence, (envelope) => {
      steps.add(stepOf(envelope));
      view.show(envelope);
    });
    for (;;) {
      const before = steps.size;
      try {
        return await untilSettled(client, name, isAttended);
      } catch (error) {
        // A daemon may die any number of times, as long as the plan gets further in between.
        if (!(error instanceof RpcError) && steps.size > before) continue;
        if (!(error instanceof DisconnectedError)) throw error;
        const remedy = `Look for the cause with \`crewd doctor\`. Then \`crewd plan resume ${name}\` goes on.`;
        throw new CrewError('the daemon keeps dying, and the plan gets no further', remedy, {
          code: 'connection_lost',
        });
      }
    }
  } finally {
    view.close();
  }
}

import { CrewError, ResilientClient } from '@crewd/protocol';
import type { Envelope, MethodName } from '@crewd/protocol';
import { catchUp } from '@crewd/protocol/leader';
import type { LeaderHost } from '@crewd/protocol/leader';
import { askForDecision } from './dialogs.js';
import { chooseModel } from './model-choice.js';
import { Monitor } from './monitor.js';
import { Notices } from './notices.js';
import type { Context, Omp } from './omp-api.js';
import { Runtime } from './runtime.js';
import { widgetOf } from './widget.js';

const ENTRY = 'crew-monitor';
const PAINT_MS = 50;
/** News that arrives this close together is one message, and so one turn. */
const GATHER_MS = 300;
/** Their results tell the leader where a run stands. */
const TELLING: MethodName[] = ['run/wait', 'run/finish', 'run/cancel'];

/** Kept in omp's session: how far the leader has been told of one run, or else of all. */
interface Mark {
  runId?: string;
  sequence: number;
}

/** One omp session's lead of its repository's crew. */
export class Leadership {
  readonly runtime: Runtime;
  readonly client: ResilientClient;
  readonly monitor: Monitor;
  private readonly omp: Omp;
  private readonly context: Context;
  private readonly notices: Notices;
  private readonly timers = new Map<string, NodeJS.Timeout>();
  private isAskedFor: boolean = false;
  /** Launches that come together ask for a model once. */
  private choosing: Promise<unknown> = Promise.resolve();

  constructor(omp: Omp, context: Context) {
    const { sessionManager } = context;
    this.omp = omp;
    this.context = context;
    this.runtime = new Runtime(context.cwd, sessionManager.getSessionId());
    this.client = new ResilientClient(() => this.runtime.connect());
    this.monitor = new Monitor(this.runtime, (envelope) => this.onChange(envelope));
    const marks = sessionManager
      .getEntries()
      .flatMap(({ customType, data }) => (customType === ENTRY ? (data as Mark) : []));
    this.notices = new Notices(this.runtime.instanceId, marks.findLast(({ runId }) => !runId)?.sequence ?? 0);
    for (const { runId, sequence } of marks) if (runId) this.notices.markSeen(runId, sequence);
  }

  hostFor(context: Context, signal: AbortSignal | undefined): LeaderHost {
    const { client, runtime } = this;
    return {
      client,
      signal,
      callerEnv: runtime.env,
      doctor: async (): Promise<unknown> => {
        const { stdout, stderr } = await runtime.run('doctor', '--json');
        if (stdout === '') throw new CrewError(`crewd did not run: ${stderr}`, 'Install Crew again.');
        return JSON.parse(stdout);
      },
      askPerson: (approval) => askForDecision(context, approval, signal),
      chooseModel: (adapter, asked, notes) => {
        const chosen = this.choosing.then(() => chooseModel(context, client, { adapter, asked, notes, signal }));
        this.choosing = chosen.catch(() => undefined);
        return chosen;
      },
      onResult: (method, result) => {
        const { runId, sequence, name, state } = result as {
          runId: string;
          sequence: number;
          name: string;
          state: string;
        };
        if (method === 'plan/wait') this.notices.markPlanSeen(name, state);
        if (!TELLING.includes(method)) return;
        this.notices.markSeen(runId, sequence);
        this.omp.appendEntry(ENTRY, { runId, sequence });
      },
    };
  }

  /** Shows the widget even with no run. */
  showWidget(): void {
    this.isAskedFor = true;
    this.paint();
  }

  async close(): Promise<void> {
    this.monitor.stop();
    for (const timer of this.timers.values()) clearTimeout(timer);
    if (this.context.hasUI) this.context.ui.setWidget('crew', undefined);
    await this.client.close();
  }

  private onChange(envelope: Envelope | undefined): void {
    if (!this.context.hasUI) return;
    if (envelope) this.notices.note(envelope, this.monitor.board);
    else if (this.monitor.isConnected) this.catchUp().catch(() => undefined);
    this.soon('paint', PAINT_MS, () => this.paint());
    if (!this.notices.isEmpty) this.soon('wake', GATHER_MS, () => this.wake());
  }

  /** It starts no turn: nobody has asked this leader for anything yet. */
  private async catchUp(): Promise<void> {
    const content = await catchUp(this.client);
    if (content)
      this.omp.sendMessage(
        { customType: 'crew', content, display: true },
        { deliverAs: 'nextTurn', triggerTurn: false },
      );
  }

  private paint(): void {
    const rows = this.monitor.board.byUrgency();
    if (rows.length > 0 || this.isAskedFor) this.context.ui.setWidget('crew', widgetOf(rows, this.monitor.isConnected));
  }

  /** Only when it is idle: a busy leader may be about to learn the same from its own wait. */
  private wake(): void {
    if (!this.context.isIdle()) return this.soon('wake', GATHER_MS, () => this.wake());
    const content = this.notices.take(this.monitor.board, this.monitor.sequence);
    this.omp.appendEntry(ENTRY, { sequence: this.monitor.sequence });
    if (content)
      this.omp.sendMessage(
        { customType: 'crew', content, display: true },
        { deliverAs: 'followUp', triggerTurn: true },
      );
    return undefined;
  }

  private soon(name: string, ms: number, work: () => void): void {
    const run = (): void => {
      this.timers.delete(name);
      try {
        work();
      } catch {
        // A throw in a timer would end omp.
      }
    };
    if (!this.timers.has(name)) this.timers.set(name, setTimeout(run, ms).unref());
  }
}

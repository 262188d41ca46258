import type { Params, Result, Run } from '@crewd/protocol';
import type { ToolServer } from '@crewd/protocol/plugin';
import { service } from '../system/injection.js';
import type { Change } from './journal/journal.js';
import type { Actor } from './rpc/actor.js';
import type { RunAttention } from './runs/attention.js';
import type { EffectiveCapabilities } from './plugins/capabilities.js';

export interface RunStart {
  runId: string;
  /** The id of the run's first prompt, if it has one. */
  messageId: string | undefined;
  /** The ended run whose conversation it carries on, if any. */
  continuedRunId: string | undefined;
  hasWorkerTools: boolean;
}

/** The tokens of one model call. `inputTokens` includes those that were read from the cache or written to it. */
export interface ModelCall {
  model: string;
  inputTokens: number;
  cachedInputTokens: number;
  cacheWriteTokens: number;
  outputTokens: number;
}

/** Gives a call's cost in US dollars, or undefined if its model has no known price. */
export type Pricer = (call: ModelCall) => number | undefined;

/** The worker of a run on another machine, as it was last heard of. */
export interface RemoteWorker {
  isLive: boolean;
  /** Undefined until its machine has launched it. */
  effective: EffectiveCapabilities | undefined;
  attachSocket: string | undefined;
  /** Passes a message on once `record` has stored it. */
  post(
    message: { messageId: string; text: string },
    callerEnv: Record<string, string> | undefined,
    record: () => Promise<void>,
  ): Promise<void>;
  /** Waits until the worker of an ended run is gone and its work is here, but only briefly for a machine that is away. */
  stop(): Promise<void>;
}

/** The points at which a feature takes part in core's work. One that is given a `Change` may throw to refuse it. */
export interface HookPoints {
  taskSaved(change: Change, taskId: string, params: Params<'task/upsert'>): void;
  /** A leader is about to change a task. Throw to refuse that, or give true to allow it whoever owns the task. */
  taskClaimed(taskId: string, leader: Actor): true | undefined;
  /** Whether a run whose worker has had no prompt goes back to the queue, as the daemon stops or recovers. */
  keepsQueued(runId: string): boolean;
  /** A new run has been stored as queued. Throw to refuse the run. */
  runAdmitted(change: Change, runId: string): void;
  /** A new run's worker is about to be launched. */
  runStarting(change: Change, start: RunStart): void;
  runEnded(change: Change, runId: string): void;
  /** A client has asked to release a workspace. Throw to refuse that. */
  leaseReleasing(leaseId: string): void;
  /** A workspace's files are about to be taken as finished work. Throw to refuse that. */
  takingWork(leaseId: string): void;
  remoteWorker(runId: string): RemoteWorker | undefined;
  /** How many workers are live on other machines, as they were last heard of. */
  remoteLiveCount(): number;
  /** A paragraph to add to a run's first prompt. */
  promptAddition(run: Run): string | undefined;
  /** The MCP server that a run's worker is launched with. */
  toolServer(runId: string): ToolServer;
  /** What a run's worker has asked for and still waits on. The run is `waitingPeer` meanwhile. */
  openRequest(runId: string): RunAttention | undefined;
  /** What a worker asked for in one turn. A wait that lasts through questions also waits for these answers. */
  requestsOfTurn(runId: string, turn: number): { answerMessageId: string | null }[];
  /** Gives the current prices, for a run whose vendor has stated no cost. */
  pricer(): Pricer;
  /** A worker's parents, beside the one that it was created with. */
  parentsOf(workerId: string): string[];
  /** The run whose code a process runs, outside its worker. Such a process may not connect as a leader. */
  runOfProcess(pid: number): string | undefined;
  /** The ids of ended runs that retention must keep. */
  runsInUse(): string[];
  /**
   * Retention is about to delete these runs. Gives a function that removes their files, called once the deletion is on
   * disk.
   */
  runsDeleting(runIds: string[]): () => Promise<void>;
  /** Fields for the result of `runtime/status`. */
  status(): Promise<Partial<Result<'runtime/status'>>>;
}

@service()
export class Hooks {
  private readonly added: Partial<HookPoints>[] = [];

  add(hooks: Partial<HookPoints>): void {
    this.added.push(hooks);
  }

  /** Calls each hook of that name, in the order of the features. Gives the results that are defined. */
  call<Name extends keyof HookPoints>(
    name: Name,
    ...args: Parameters<HookPoints[Name]>
  ): NonNullable<ReturnType<HookPoints[Name]>>[] {
    type Hook = (...given: typeof args) => ReturnType<HookPoints[Name]>;
    const results = this.added.map((hooks) => (hooks[name] as Hook | undefined)?.(...args));
    return results.filter((result) => result !== undefined) as NonNullable<ReturnType<Hook>>[];
  }
}

import { randomUUID } from 'node:crypto';
import { RpcError } from '@crewd/protocol';
import type { EventPayload, Lease, Params, Result, Run, RuntimePaths } from '@crewd/protocol';
import { unlessAborted } from '../../system/concurrency.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { Hooks } from '../hooks.js';
import { Jobs } from '../jobs.js';
import { Journal } from '../journal/journal.js';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import type { Actor } from '../rpc/actor.js';
import type { MessageText } from '../sessions/keeper-client.js';
import { LaunchPlanner, UnavailableError } from '../sessions/launch-planner.js';
import type { LaunchContext, LaunchPlan } from '../sessions/launch-planner.js';
import { SpareKeepers } from '../sessions/spare-keepers.js';
import { Leases } from '../workspaces/leases.js';
import { Ports } from '../workspaces/ports.js';
import { RunEditors } from './run-editor.js';
import type { RunEditor } from './run-editor.js';
import { grantTerms, isRemote, RunTerms } from './run-terms.js';
import type { AskedTerms, WorkerTerms } from './run-terms.js';
import { Tasks } from './tasks.js';
import { requireDeliverable } from './text-limits.js';
import { startCancelled, WorkerStarter } from './worker-starter.js';
import type { ProfileContent } from './workers.js';
import { WorkspaceChoice } from './workspace-choice.js';
import type { ChosenWorkspace, WorkspaceWish } from './workspace-choice.js';

export interface Submission
  extends
    WorkspaceWish,
    AskedTerms,
    Pick<Params<'run/submit'>, 'newRunId' | 'displayPreference' | 'queue' | 'afterRunIds' | 'on'> {
  profile: ProfileContent;
  /** Gives the task and the worker, creating them in the run's own change if need be. */
  resolve(change: Change): Pick<Run, 'taskId' | 'workerId'>;
  priorRunId?: string;
  /** Whether the run stays queued if its adapter is unavailable. Otherwise it fails. */
  staysQueued?: boolean;
  resumeSessionId?: string;
  /** Set for work that has waited for a place. */
  isScheduled?: boolean;
  /** The id of its first prompt. By default that gets a new one. */
  messageId?: string;
  /** The revision of its task's brief that the prompt holds. */
  briefRevision?: number;
  /** Limits that hold if they are below the config's. */
  caps?: Pick<Run, 'tokenLimit' | 'costLimitUsd'>;
}

/** What a start needs beyond a run's terms. */
export type StartWish = WorkspaceWish &
  Pick<Submission, 'profile' | 'prompt' | 'resumeSessionId' | 'displayPreference' | 'isScheduled' | 'staysQueued'>;

type Terms = NonNullable<EventPayload<'runEvent'>['plan']>;

export interface RemoteStart extends Pick<
  StartWish,
  'profile' | 'resumeSessionId' | 'displayPreference' | 'isScheduled'
> {
  runId: string;
  workspace: ChosenWorkspace;
  first: MessageText | undefined;
  /** Stores the run as starting. */
  store(change: Change): RunEditor;
}

/** Starts workers on other machines. */
export interface RemoteStarter {
  /** Chooses a machine that can take the run, and gives the terms that its config sets. */
  place(
    submission: Submission,
    context: LaunchContext,
    actor: Actor,
    needsPlace: boolean,
  ): Promise<WorkerTerms & Pick<Run, 'machine'>>;
  launch(start: RemoteStart, context: LaunchContext, signal: AbortSignal): Promise<void>;
}

interface Start extends StartWish {
  runId: string;
  terms: Terms;
  messageId: string | undefined;
  /** Gives the run as queued, storing it if it is new. */
  store: (change: Change) => RunEditor;
}

/**
 * Checks, stores and starts a new run. A refused run is not stored, unless its adapter is unavailable or it is cancelled
 * on the way.
 */
@service()
export class Admission {
  /** Set by the feature that keeps a queue. It takes a run that is asked to wait, and stores it with `enqueue`. */
  queueRun?: (runId: string, run: Submission, context: LaunchContext, actor: Actor) => Promise<Result<'run/submit'>>;

  /** Set by the feature that reaches other machines. */
  remote?: RemoteStarter;

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly planner: LaunchPlanner,
    private readonly leases: Leases,
    private readonly workspaces: WorkspaceChoice,
    private readonly terms: RunTerms,
    private readonly ports: Ports,
    private readonly spares: SpareKeepers,
    private readonly starter: WorkerStarter,
    private readonly jobs: Jobs,
    private readonly hooks: Hooks,
  ) {}

  /** Holds the run's lock from its first step, so that a cancel which follows the request finds it. */
  admit(submission: Submission, context: LaunchContext, actor: Actor): Promise<Result<'run/submit'>> {
    const { newRunId: runId = randomUUID(), prompt, queue, afterRunIds = [] } = submission;
    if (prompt !== undefined) requireDeliverable(prompt, '$.prompt');
    if (this.records.runs.find(runId) || this.jobs.isRunning(`run:${runId}`))
      throw new RpcError('already_set', `there already is a run ${runId}`, 'Give a new random id in $.newRunId.');
    if (this.queueRun && (queue || afterRunIds.length > 0)) return this.queueRun(runId, submission, context, actor);
    const messageId = prompt === undefined ? undefined : (submission.messageId ?? randomUUID());
    return this.withLock(runId, async (signal, port) => {
      const asking = this.termsOf(submission, context, actor, !submission.isScheduled);
      const granted = isRemote(submission.on) ? await unlessAborted(signal, asking) : await asking;
      if (!granted) throw startCancelled(runId, signal);
      const terms = granted.machine === undefined ? { ...granted, port } : granted;
      const store = (change: Change): RunEditor => this.queue(change, runId, terms, submission, actor);
      return this.start({ ...submission, runId, terms, messageId, store }, context, signal);
    });
  }

  /** Checks a run as its start would, and stores it as queued. `alongside` gets the id of its first prompt. */
  enqueue(
    runId: string,
    submission: Submission,
    { context, actor }: { context: LaunchContext; actor: Actor },
    alongside: (editor: RunEditor, messageId: string | null) => void,
  ): Promise<Result<'run/submit'>> {
    return this.jobs.exclusively(`run:${runId}`, async () => {
      const { profile, prompt, resumeSessionId = null } = submission;
      const terms = await this.termsOf(submission, context, actor, false);
      await this.workspaces.choose(runId, submission, context.settings.config, terms.machine);
      if (terms.machine === undefined)
        await this.planner.plan(
          { runId, ...terms, profile, workspace: this.paths.repository, resumeSessionId },
          context,
        );
      return this.journal.commitReply((change) => {
        const editor = this.queue(change, runId, terms, submission, actor);
        const messageId = prompt === undefined ? null : randomUUID();
        if (messageId !== null) this.recordPrompt(editor, messageId);
        alongside(editor, messageId);
        return { ...this.idsOf(runId), warnings: context.warnings };
      });
    });
  }

  /** Starts a run that `enqueue` has stored. */
  startQueued(runId: string, wish: StartWish, context: LaunchContext): Promise<Result<'run/submit'>> {
    return this.withLock(runId, (signal, port) => {
      const run = this.records.runs.get(runId);
      const terms = run.machine === undefined ? { ...run, port } : run;
      const messageId = this.records.pendingMessages(runId)[0]?.messageId;
      const store = (change: Change): RunEditor => this.editors.open(change, runId);
      return this.start({ ...wish, runId, terms, messageId, store, isScheduled: true }, context, signal);
    });
  }

  private withLock<Value>(
    runId: string,
    work: (signal: AbortSignal, port: number | undefined) => Promise<Value>,
  ): Promise<Value> {
    return this.jobs.cancellable(`run:${runId}`, (signal) =>
      this.jobs.exclusively(`run:${runId}`, () => this.ports.lend((port) => work(signal, port))),
    );
  }

  private async termsOf(
    submission: Submission,
    context: LaunchContext,
    actor: Actor,
    needsPlace: boolean,
  ): Promise<Terms> {
    const { profile, priorRunId = null, caps, on } = submission;
    const asked = this.terms.check(submission);
    const granted = isRemote(on)
      ? await this.remote!.place(submission, context, actor, needsPlace)
      : grantTerms(profile, context, actor, caps);
    return { ...granted, ...asked, priorRunId };
  }

  private async start(start: Start, context: LaunchContext, signal: AbortSignal): Promise<Result<'run/submit'>> {
    const { runId, terms, prompt, messageId, resumeSessionId = null, displayPreference, isScheduled } = start;
    const { config } = context.settings;
    const chosen = await this.workspaces.choose(runId, start, config, terms.machine);
    const { lease, from, introduction } = chosen ?? {};
    const newLease = lease?.state === 'allocating' ? lease : undefined;
    const workspace = {
      path: lease?.path ?? this.paths.repository,
      mode: lease?.isolationKind ?? 'shared',
      leaseId: lease?.leaseId,
    };
    const opening = [prompt ?? [], introduction ?? []].flat();
    const store = (change: Change, hasWorkerTools: boolean): RunEditor => {
      const editor = start.store(change);
      editor.moveTo('starting', undefined, { workspace, ...(editor.run.port !== terms.port && { port: terms.port }) });
      if (messageId !== undefined && !this.records.messages.find(messageId)) this.recordPrompt(editor, messageId);
      const continuedRunId = resumeSessionId === null ? undefined : (terms.priorRunId ?? undefined);
      this.hooks.call('runStarting', change, { runId, messageId, continuedRunId, hasWorkerTools });
      if (lease && !newLease) this.leases.usable(lease.leaseId);
      return editor;
    };
    if (terms.machine !== undefined) {
      // Its machine adds to the prompt, and gives the worker its tools.
      const first = messageId === undefined ? undefined : { messageId, text: opening.join('\n\n') };
      await this.remote!.launch(
        { ...start, workspace: chosen!, first, store: (change) => store(change, false) },
        context,
        signal,
      );
      return this.resultOf(runId, workspace, context);
    }
    await this.spares.withLaunchId(async (launchId) => {
      const plan = await this.plan(start, { workspace: workspace.path, launchId }, context, signal);
      await this.starter.start({
        plan,
        signal,
        newLease,
        from,
        displayPreference,
        isScheduled,
        store: (change) => store(change, plan.record.effective.capabilities.workerTools),
        firstMessage: () =>
          messageId === undefined ? undefined : { messageId, text: this.firstPrompt(runId, opening, newLease) },
      });
    });
    return this.resultOf(runId, workspace, context);
  }

  /** Plans a launch. If that is cancelled, or the adapter is unavailable, it stores the run and rejects. */
  private async plan(
    start: Start,
    { workspace, launchId }: Record<'workspace' | 'launchId', string>,
    context: LaunchContext,
    signal: AbortSignal,
  ): Promise<LaunchPlan> {
    const { runId, terms, profile, resumeSessionId = null, isScheduled } = start;
    const planning = this.planner
      .plan({ ...terms, runId, profile, workspace, resumeSessionId }, context, launchId)
      .catch((error: unknown) => (error instanceof UnavailableError ? error : Promise.reject(error)));
    const plan = await unlessAborted(signal, planning);
    if (plan === undefined) {
      await this.journal.commit((change) => {
        const editor = start.store(change);
        if (!editor.requeue()) editor.end('cancelled', String(signal.reason));
      });
      throw startCancelled(runId, signal);
    }
    if (plan instanceof UnavailableError) {
      await this.journal.commit((change) => {
        this.starter.requireRoom(context.settings.config, isScheduled);
        const editor = start.store(change);
        if (!start.staysQueued) editor.end('failed', plan.message);
      });
      throw plan.about(this.idsOf(runId), start.staysQueued === true);
    }
    return plan;
  }

  private resultOf(
    runId: string,
    { path, mode, leaseId }: NonNullable<EventPayload<'runEvent'>['workspace']>,
    { warnings }: LaunchContext,
  ): Result<'run/submit'> {
    const location = {
      workspacePath: path,
      workspaceMode: mode,
      leaseId,
      machine: this.records.runs.get(runId).machine,
    };
    return { ...this.idsOf(runId), ...location, warnings, sequence: this.journal.lastSequence };
  }

  private idsOf(runId: string): Pick<Run, 'runId' | 'taskId' | 'workerId'> {
    const { taskId, workerId } = this.records.runs.get(runId);
    return { runId, taskId, workerId };
  }

  /** Stores the run as queued, with its prompt. */
  private queue(change: Change, runId: string, terms: Terms, submission: Submission, actor: Actor): RunEditor {
    const { prompt: exact, resumeSessionId, briefRevision } = submission;
    this.terms.requireFree(terms.name, terms.priorRunId);
    const owners = submission.resolve(change);
    this.tasks.claim(change, owners.taskId, actor);
    const editor = this.editors.queue(change, { runId, ...owners }, terms);
    if (briefRevision !== undefined) editor.append({ type: 'briefAdopted', payload: { revision: briefRevision } });
    this.hooks.call('runAdmitted', change, runId);
    if (exact !== undefined) {
      const prompt = this.redactor.text(exact);
      editor.append({ type: 'runPromptEvent', payload: { prompt, exact: prompt === exact } });
    }
    if (resumeSessionId !== undefined) this.claimSession(editor, resumeSessionId);
    return editor;
  }

  /** The prompt, followed by whatever else the worker should know from the start. */
  private firstPrompt(runId: string, opening: string[], newLease: Lease | undefined): string {
    const additions = this.hooks.call('promptAddition', this.records.runs.get(runId));
    const notes = (newLease && this.records.leases.get(newLease.leaseId).notes) ?? [];
    return [...opening, ...additions, ...notes.map((note) => `About your workspace: ${note}`)].join('\n\n');
  }

  /**
   * Assigns a vendor session to a run, unless an open run has it. Two workers would share its transcript and read each
   * other's answers.
   */
  private claimSession(editor: RunEditor, vendorSessionId: string): void {
    const holder = this.records.openRuns().find((run) => run.vendorSessionId === vendorSessionId);
    if (holder) {
      const remedy = `Use \`crewd send ${holder.runId}\`, or finish that run first.`;
      throw new RpcError(
        'session_in_use',
        `that conversation is already being continued by run ${holder.runId}`,
        remedy,
      );
    }
    editor.append({ type: 'adapterVendorSessionEvent', payload: { vendorSessionId } });
  }

  private recordPrompt(editor: RunEditor, messageId: string): void {
    const message = { payload: null, senderWorkerId: null, recipientWorkerId: null, replyTo: null };
    editor.recordMessage(messageId, { kind: 'assign', direction: 'toWorker', sender: 'leader', ...message });
  }
}

import { randomUUID } from 'node:crypto';
import { RpcError } from '@crewd/protocol';
import type { Params, Result, Run, RuntimePaths } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Jobs } from '../../core/jobs.js';
import { EventReader } from '../../core/journal/event-reader.js';
import type { StoredEvent } from '../../core/journal/event-reader.js';
import type { Change } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { MessageService } from '../../core/messages/message-service.js';
import type { Actor } from '../../core/rpc/actor.js';
import { Admission } from '../../core/runs/admission.js';
import { RunEditor } from '../../core/runs/run-editor.js';
import { RunEndings } from '../../core/runs/run-methods.js';
import { grantTerms } from '../../core/runs/run-terms.js';
import { RunWatcher } from '../../core/runs/run-watcher.js';
import { canMove } from '../../core/runs/state-machine.js';
import { Tasks } from '../../core/runs/tasks.js';
import { WorkerStarter } from '../../core/runs/worker-starter.js';
import { Workers } from '../../core/runs/workers.js';
import type { ProfileContent } from '../../core/runs/workers.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import { Launches } from '../../core/sessions/launches.js';
import { Clock } from '../../system/clock.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { BriefStore } from '../briefs/index.js';
import { isRelayed } from './relayed-events.js';
import { ServedWorkspaces } from './served-workspaces.js';

/** All calls come from one computer, whichever of its leaders has made them. */
export function actorFor(role: Actor['role'] = 'operator'): Actor {
  return { role, id: 'link' };
}

/** The runs that this machine has for another computer. */
@service()
export class ServedRuns implements Service {
  /** The variables of the latest login. Nothing of the other computer's is among them. */
  env = process.env as Record<string, string>;
  private readonly starting = new Map<string, Promise<unknown>>();
  /** Between these two, this daemon has settled what the last one left. */
  private readonly createdAt: string = this.clock.timestamp();
  private startedAt: string = '';

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly records: Records,
    private readonly events: EventReader,
    private readonly planner: LaunchPlanner,
    private readonly admission: Admission,
    private readonly starter: WorkerStarter,
    private readonly endings: RunEndings,
    private readonly messages: MessageService,
    private readonly tasks: Tasks,
    private readonly workers: Workers,
    private readonly launches: Launches,
    private readonly watcher: RunWatcher,
    private readonly briefs: BriefStore,
    private readonly workspaces: ServedWorkspaces,
    private readonly jobs: Jobs,
    private readonly clock: Clock,
  ) {}

  start(): void {
    this.startedAt = this.clock.timestamp();
  }

  async check(params: Params<'link/check'>): Promise<Result<'link/check'>> {
    const [context, profile] = [this.planner.contextFor(this.env), this.profileOf(params)];
    const terms = grantTerms(profile, context, actorFor(params.role), params);
    const launch = { ...terms, runId: randomUUID(), profile, workspace: this.paths.repository, resumeSessionId: null };
    const { capabilities } = (await this.planner.plan(launch, context)).record.effective;
    if (params.needsPlace) this.starter.requireRoom(context.settings.config);
    return { ...terms, capabilities, warnings: context.warnings };
  }

  /** Notes the start before anything is awaited, so that a repeat of it, or a question about it, finds it. */
  async begin(params: Params<'link/start'>): Promise<void> {
    const { runId } = params;
    if (!this.starting.has(runId) && !this.records.runs.find(runId)) {
      const forget = (): void => {
        this.starting.delete(runId);
        this.watcher.wake(runId);
      };
      this.starting.set(runId, this.admit(params).finally(forget));
    }
    await this.starting.get(runId);
  }

  async read(
    { runId, afterSequence, waits }: Params<'link/events'>,
    signal?: AbortSignal,
  ): Promise<Result<'link/events'>> {
    const next = (limit?: number): StoredEvent[] => this.events.page({ runId, afterSequence, limit });
    if (waits)
      await this.watcher.until(runId, () => next(1).length > 0 || this.progressOf(runId) !== 'current', { signal });
    const page = waits ? [] : next();
    const cursor = page.at(-1)?.sequence ?? afterSequence;
    const { state, completedAt = null } = this.records.runs.find(runId) ?? {};
    const hasMore = this.events.page({ runId, afterSequence: cursor, limit: 1 }).length > 0;
    return {
      events: page
        .map(({ json }) => (JSON.parse(json) as { event: Result<'link/events'>['events'][number] }).event)
        .filter(({ type }) => isRelayed(type)),
      cursor,
      progress: hasMore ? 'more' : this.progressOf(runId),
      isCutShort: state === 'failed' && completedAt! >= this.createdAt && completedAt! <= this.startedAt,
      attachSocket:
        this.launches.isLive(runId) && this.launches.find(runId)!.process
          ? this.launches.find(runId)!.sockets.attach
          : null,
      capabilities: this.launches.effectiveOf(runId)?.capabilities ?? null,
    };
  }

  reviseBrief(change: Change, { taskId, revision, text }: Params<'link/brief'>): void {
    const task = this.records.tasks.find(taskId);
    if (task && revision > (task.briefRevision ?? 0)) this.briefs.revise(change, taskId, text, revision);
  }

  /** A repeat waits for the call before it, which may have come on a link that is gone and still be at work. */
  send(params: Params<'link/send'>): Promise<void> {
    return this.jobs.exclusively(`message:${params.messageId}`, () => this.post(params));
  }

  private async post({ runId, messageId, kind, text, replyTo }: Params<'link/send'>): Promise<void> {
    if (this.records.messages.find(messageId)) return;
    if (text === null)
      throw new RpcError('not_repeatable', 'the message was lost with the daemon that had it', 'Send it again.');
    const alongside = (editor: RunEditor): void => {
      const asked = replyTo === null ? undefined : this.records.questions.find(replyTo);
      if (asked?.state === 'open') editor.moveQuestion(asked, 'submitted', messageId);
    };
    await this.messages.post({
      runId,
      messageId,
      kind,
      sender: 'leader',
      payload: text,
      replyTo,
      callerEnv: this.env,
      alongside,
    });
  }

  async end({ runId, state }: Params<'link/end'>): Promise<void> {
    const isKnown = (): boolean => this.records.runs.find(runId) !== undefined || !this.starting.has(runId);
    await this.watcher.until(runId, isKnown, {});
    const run = this.records.runs.find(runId);
    if (run)
      await this.endings.end(
        runId,
        canMove(run.state, state) ? state : 'cancelled',
        'ended from the computer that started it',
        actorFor(),
        ({ completedAt }) => completedAt === null,
      );
  }

  private progressOf(runId: string): Result<'link/events'>['progress'] {
    const run = this.records.runs.find(runId);
    if (this.starting.has(runId)) return 'current';
    if (!run) return 'unknown';
    return run.completedAt === null || this.launches.isLive(runId) ? 'current' : 'over';
  }

  private profileOf({
    adapter,
    model,
    permissionMode,
    startupOptions,
  }: Pick<Params<'link/check'>, 'adapter' | 'model' | 'permissionMode' | 'startupOptions'>): ProfileContent {
    return this.workers.describeProfile({
      adapter,
      model,
      startupOptions: startupOptions as Params<'profile/register'>['startupOptions'],
      ...(permissionMode && { permissionEnvelope: { mode: permissionMode } }),
    });
  }

  private async admit(params: Params<'link/start'>): Promise<void> {
    const { runId, taskId, first, brief, resumeSessionId, isScheduled, directory, onApproval } = params;
    const [profile, actor] = [this.profileOf(params), actorFor()];
    const resolve = (change: Change): Pick<Run, 'taskId' | 'workerId'> => {
      if (!this.records.tasks.find(taskId)) this.tasks.upsert(change, { taskId }, actor);
      if (brief) this.reviseBrief(change, { taskId, ...brief });
      return { taskId, workerId: this.workers.createFrom(change, this.workers.storeProfile(change, profile)) };
    };
    const submission = {
      newRunId: runId,
      prompt: first?.text,
      messageId: first?.messageId,
      briefRevision: brief?.isInPrompt ? brief.revision : undefined,
      chosen: await this.workspaces.choose(params),
      caps: params,
      profile,
      resumeSessionId,
      isScheduled,
      directory,
      onApproval,
      resolve,
    };
    const context = this.planner.contextFor(this.env);
    if (isScheduled && this.starter.countWorkers(true).open >= context.settings.config.limits.maxLiveSessions)
      await this.starter.freeSession(() => true);
    await this.admission.admit(submission, context, actor);
  }
}

import { randomUUID } from 'node:crypto';
import { stripVTControlCharacters } from 'node:util';
import { describeOutcome, isFinal } from '@crewd/protocol';
import type { Landing, Result } from '@crewd/protocol';
import { Jobs } from '../../core/jobs.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { isWaitOver } from '../../core/messages/delivery.js';
import { MessageService } from '../../core/messages/message-service.js';
import { Router } from '../../core/rpc/router.js';
import { RunWatcher } from '../../core/runs/run-watcher.js';
import { Leases } from '../../core/workspaces/leases.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { showControls, withoutMentions } from '../../system/text.js';
import { Landings, UNBUILT } from './landings.js';
import { VERIFICATIONS } from './tables.js';
import { Work } from './work.js';
import { WorkspaceMove } from './workspace-move.js';

/** How much of a failed check's log the worker is told. */
const LOG_CHARS = 8 * 1024;

/** Tells a worker why its work did not land. Its workspace must have been moved. */
export function sendBackText(records: Records, { onto, conflicts, log, verificationId }: Landing): string {
  const opening = `Your work has not landed on ${onto}. Your workspace is now on the latest commit of ${onto}, with your work on top.`;
  const closing = 'You need not commit. Your work is landed again when you answer.';
  if (log === null) {
    const files = conflicts.slice(0, 100).map((path) => `- ${path}`);
    const how = `Resolve them so that both changes hold, and remove every conflict marker. The upper side is that of ${onto}. Where a marker says that one side deleted the file, delete it or keep it.`;
    return showControls([opening, ['These files conflict:', ...files].join('\n'), how, closing].join('\n\n'));
  }
  const { command, reason } = records.table(VERIFICATIONS).get(verificationId!);
  const output = stripVTControlCharacters(log)
    .slice(-LOG_CHARS)
    .replace(/^[\udc00-\udfff]/, '')
    .trim();
  const failure = `The check \`${command}\` failed on that combination: ${reason}. The end of its output:`;
  return showControls([opening, failure, output || '(none)', `Make the check pass. ${closing}`].join('\n\n'));
}

/** Returns a conflict or a failed check to the worker, and queues its next answer. */
@service()
export class SendBack {
  constructor(
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly router: Router,
    private readonly messages: MessageService,
    private readonly watcher: RunWatcher,
    private readonly leases: Leases,
    private readonly move: WorkspaceMove,
    private readonly work: Work,
    private readonly landings: Landings,
    private readonly jobs: Jobs,
    private readonly clock: Clock,
  ) {}

  /** Goes on from whatever step the landing's record shows, until it is queued again or has failed. */
  async follow(sent: Landing, signal: AbortSignal): Promise<void> {
    let landing = sent;
    const told = landing.workerRunId === null ? undefined : this.records.runs.find(landing.workerRunId);
    // A run whose start the last daemon did not finish has been told nothing.
    if (told && isFinal(told.state) && told.turns === 0) {
      await this.landings.update(landing, { workerRunId: null });
      return;
    }
    if (!told) {
      if (!(await this.untilIdle(landing, signal))) return;
      // Work that has changed since it was queued is tried as it is now.
      if (!(await this.move.run(landing))) return this.requeue(landing);
      landing = await this.tell(landing);
    }
    const answer = await this.awaitAnswer(landing, signal);
    if (!answer) return;
    if (answer.outcome === 'normal') return (await this.untilIdle(landing, signal)) ? this.requeue(landing) : undefined;
    const { outcome, reason, state } = answer;
    const why = outcome ? describeOutcome({ ...answer, outcome }) : (reason ?? `its run is ${state}`);
    const failure = this.redactor.detail(`${landing.reason}. Its worker gave no answer to that: ${why}`);
    await this.landings.update(landing, { state: landing.log === null ? 'conflict' : 'failed', reason: failure });
  }

  /** False if the signal aborts first. */
  private async untilIdle({ leaseId }: Landing, signal: AbortSignal): Promise<boolean> {
    for (let busy = this.leases.busyRunIn(leaseId); busy && !signal.aborted; busy = this.leases.busyRunIn(leaseId)) {
      const { runId } = busy;
      await this.watcher.until(runId, () => this.leases.busyRunIn(leaseId)?.runId !== runId, { signal });
    }
    return !signal.aborted;
  }

  /** Sends the worker a message, or continues its conversation in a new run if its own has ended. */
  private async tell(landing: Landing): Promise<Landing> {
    const { landingId, leaseId, requestedBy, startedRunIds } = landing;
    const [payload, { callerEnv }] = [sendBackText(this.records, landing), this.landings.contextOf(landing)];
    const runs = this.records.runs.all({ leaseId });
    const open = runs.findLast(({ completedAt }) => completedAt === null);
    if (open) {
      await this.messages.post({
        runId: open.runId,
        kind: 'followUp',
        sender: 'crew',
        payload,
        callerEnv,
        alongside: ({ change }, messageId) =>
          this.landings.amend(change, landingId, { workerRunId: open.runId, messageId }),
      });
      return this.landings.get(landingId);
    }
    const priorRunId = (runs.findLast(({ vendorSessionId }) => vendorSessionId !== null) ?? runs.at(-1)!).runId;
    const newRunId = landing.workerRunId ?? randomUUID();
    // Journals the run's id first, so that a crash cannot start two.
    if (!landing.workerRunId)
      await this.landings.update(landing, { workerRunId: newRunId, startedRunIds: [...startedRunIds, newRunId] });
    await this.router.call(requestedBy, 'run/retry', {
      priorRunId,
      newRunId,
      resume: true,
      title: this.work.titleOf(this.records.runs.get(landing.runId)),
      prompt: withoutMentions(payload),
      callerEnv,
    });
    return this.landings.get(landingId);
  }

  /** Waits through approvals and questions. Undefined if the signal aborts first. */
  private async awaitAnswer(landing: Landing, signal: AbortSignal): Promise<Result<'run/wait'> | undefined> {
    const params = { runId: landing.workerRunId!, messageId: landing.messageId ?? undefined, throughQuestions: true };
    const caller = { ...landing.requestedBy, gone: signal };
    while (!signal.aborted) {
      const result = await this.router.call(caller, 'run/wait', params);
      if (isWaitOver(result)) return result;
    }
    return undefined;
  }

  private requeue({ landingId, leaseId, attempt }: Landing): Promise<void> {
    return this.jobs.exclusively(`lease:${leaseId}`, async () => {
      const [landing, lease] = [this.landings.get(landingId), this.leases.usable(leaseId)];
      if (landing.endedAt !== null) return;
      const work = await this.work.capture(
        lease,
        (await this.work.messageOf(landing.work)) ?? this.work.titleOf(this.records.runs.get(landing.runId)),
      );
      await this.landings.update(landing, { ...UNBUILT, work, attempt: attempt + 1, queuedAt: this.clock.timestamp() });
    });
  }
}

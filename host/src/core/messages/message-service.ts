import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { isFinal, LIMITS, RpcError } from '@crewd/protocol';
import type { MessageContent, MessageKind, Result, Run } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import { withoutMentions } from '../../system/text.js';
import { requireUnquarantined } from '../approvals/quarantine.js';
import { Jobs } from '../jobs.js';
import { Journal } from '../journal/journal.js';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { secretValuesOf } from '../journal/secrets/values.js';
import { requireCapability } from '../plugins/capabilities.js';
import type { EffectiveCapabilities } from '../plugins/capabilities.js';
import { RunEditors } from '../runs/run-editor.js';
import type { RunEditor } from '../runs/run-editor.js';
import { WorkerStarter } from '../runs/worker-starter.js';
import { Workers } from '../runs/workers.js';
import { LaunchPlanner } from '../sessions/launch-planner.js';
import type { LaunchPlan } from '../sessions/launch-planner.js';
import { Supervisor } from '../sessions/supervisor.js';
import { Leases } from '../workspaces/leases.js';
import { Launches } from '../sessions/launches.js';

export interface OutgoingMessage extends Partial<
  Pick<MessageContent, 'senderWorkerId' | 'recipientWorkerId' | 'replyTo'>
> {
  runId: string;
  /** By default it gets a new id. */
  messageId?: string;
  kind: MessageKind;
  sender: MessageContent['sender'];
  payload: string;
  /** What the worker is told ahead of the payload, such as who sent it. It is not journaled. */
  heading?: (messageId: string) => string;
  callerEnv?: Record<string, string>;
  /** Fails the message if the worker is stopped. A notice is no reason to start a worker. */
  onlyIfLive?: boolean;
  /** Runs in the change that records the message. Throw to refuse the message. */
  alongside?(editor: RunEditor, messageId: string): void;
}

function requireCapable(effective: EffectiveCapabilities, kind: MessageKind): void {
  if (kind === 'steer') requireCapability(effective, 'steering', ['activeTurn'], 'replace a running turn');
  else requireCapability(effective, 'steering', ['queued', 'activeTurn'], 'take a follow-up');
}

/** Accepts a message for a run's worker from any sender, and restarts the worker if it has stopped. */
@service()
export class MessageService {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly workers: Workers,
    private readonly planner: LaunchPlanner,
    private readonly starter: WorkerStarter,
    private readonly jobs: Jobs,
    private readonly leases: Leases,
    private readonly supervisor: Supervisor,
    private readonly launches: Launches,
  ) {}

  post(message: OutgoingMessage): Promise<Result<'message/send'>> {
    return this.jobs.exclusively(`run:${message.runId}`, () => this.postNow(message));
  }

  private async postNow(message: OutgoingMessage): Promise<Result<'message/send'>> {
    const { runId, kind, payload, heading } = message;
    const run = this.records.runs.get(runId);
    this.requireAcceptable(run);
    const secrets = secretValuesOf(message.callerEnv ?? {});
    this.redactor.addSecrets(secrets);
    const { messageId = randomUUID() } = message;
    const body = message.sender === 'leader' ? payload : withoutMentions(payload);
    const exact = { messageId, text: heading ? `${withoutMentions(heading(messageId))}\n\n${body}` : body };
    const record = (editor: RunEditor): void => this.record(editor, messageId, message);

    const [session, remote] = [this.supervisor.sessionOf(runId), this.launches.remote(runId)];
    if (session) {
      requireCapable(session.launch.effective, kind);
      await session.post(exact, secrets, () => this.editors.commit(runId, record));
    } else if (remote && (remote.isLive || !message.onlyIfLive)) {
      if (remote.effective) requireCapable(remote.effective, kind);
      await remote.post(exact, message.callerEnv, () => this.editors.commit(runId, record));
    } else if (message.onlyIfLive) {
      throw new Error('its worker is gone');
    } else if (run.state === 'queued') {
      await this.editors.commit(runId, record);
    } else {
      const plan = await this.planResume(run, message);
      const store = (change: Change): void => record(this.editors.open(change, runId));
      await this.jobs.cancellable(`run:${runId}`, (signal) =>
        this.starter.start({ plan, signal, store, firstMessage: () => exact }),
      );
    }
    const { deliveryState } = this.records.messages.get(messageId);
    return { messageId, deliveryState, sequence: this.journal.lastSequence };
  }

  private async planResume(run: Run, { kind, callerEnv }: OutgoingMessage): Promise<LaunchPlan> {
    if (run.leaseId !== undefined && !existsSync(this.leases.usable(run.leaseId).path)) {
      const remedy = `End it with \`crewd cancel ${run.runId}\`; \`crewd release\` then saves any commits that it made.`;
      throw new RpcError('workspace_gone', `the workspace ${run.workspacePath} has been deleted`, remedy);
    }
    const profile = this.workers.profileOf(run.workerId);
    const terms = { ...run, profile, workspace: run.workspacePath!, resumeSessionId: run.vendorSessionId };
    const plan = await this.planner.plan(terms, this.planner.contextFor(callerEnv));
    const { effective } = plan.record;
    requireCapable(effective, kind);
    if (run.turns > 0)
      requireCapability(effective, 'durability', ['vendorResumable'], 'go on after its worker was stopped');
    return plan;
  }

  private requireAcceptable(run: Run): void {
    const { runId, state, adapter } = run;
    if (isFinal(state)) {
      const remedy = `Carry on its conversation with \`crewd run ${adapter} --continue ${runId}\`.`;
      throw new RpcError('run_ended', `run ${runId} has ended (state: ${state})`, remedy);
    }
    // Only a keeper can hold a message's exact text.
    if (state === 'queued' && this.records.pendingMessages(runId)[0]?.kind === 'assign')
      throw new RpcError('run_busy', `run ${runId} is still queued`, 'Send it once the run has started.');
    requireUnquarantined(this.records, runId);
    if (this.records.pendingMessages(runId).length >= LIMITS.pendingMessages) {
      const cause = `run ${runId} already has ${LIMITS.pendingMessages} messages waiting`;
      throw new RpcError('too_many_pending', cause, `See what holds it up with \`crewd show ${runId}\`.`);
    }
  }

  private record(editor: RunEditor, messageId: string, message: OutgoingMessage): void {
    const { kind, sender, senderWorkerId = null, recipientWorkerId = null, replyTo = null } = message;
    // Checks again, because the run may have ended since the first check.
    this.requireAcceptable(editor.run);
    const payload = this.redactor.text(message.payload);
    editor.recordMessage(messageId, {
      kind,
      direction: 'toWorker',
      sender,
      payload,
      senderWorkerId,
      recipientWorkerId,
      replyTo,
    });
    message.alongside?.(editor, messageId);
  }
}

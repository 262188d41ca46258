import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { isFinal, LIMITS, RpcError } from '@crewd/protocol';
import type { MessageContent, MessageKind, Result, Run } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Redactor, secretValuesOf } from '../journal/redactor.js';
import { LaunchPlanner } from '../launching/launch-planner.js';
import type { LaunchPlan } from '../launching/launch-planner.js';
import { Launches } from '../launching/launches.js';
import { requireCapability } from '../plugins/standing.js';
import type { Standing } from '../plugins/standing.js';
import { requireUnquarantined } from '../runs/quarantine.js';
import { RunEditors } from '../runs/run-editor.js';
import type { RunEditor } from '../runs/run-editor.js';
import { Supervisor } from '../supervision/supervisor.js';
import { Workers } from '../tasks/workers.js';
import { Leases } from '../workspaces/leases.js';

export interface Mail extends Partial<Pick<MessageContent, 'senderWorkerId' | 'recipientWorkerId' | 'replyTo'>> {
  runId: string;
  kind: MessageKind;
  sender: MessageContent['sender'];
  payload: string;
  /** What the worker is told ahead of the payload, such as who sent it. It is not journaled. */
  heading?: (messageId: string) => string;
  callerEnv?: Record<string, string>;
  /** For a notice, which is no reason to start a stopped worker. */
  onlyIfLive?: boolean;
  /** The rest of the change that records it. Throw to refuse the message. */
  alongside?(editor: RunEditor, messageId: string): void;
}

function requireCapable(standing: Standing, kind: MessageKind): void {
  if (kind === 'steer') requireCapability(standing, 'steering', ['activeTurn'], 'replace a running turn');
  else requireCapability(standing, 'steering', ['queued', 'activeTurn'], 'take a follow-up');
}

/** Vendors attach a file that a prompt names as `@path`, unasked. A model's words must not have that power. */
function withoutMentions(text: string): string {
  return text.replace(/(?<![\w\\])@(?=\S)/g, '\\@');
}

/** Takes in a message for a run's worker, whoever sent it, and starts that worker again if it has gone. */
@singleton()
export class Mailroom {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly workers: Workers,
    private readonly planner: LaunchPlanner,
    private readonly launches: Launches,
    private readonly leases: Leases,
    private readonly supervisor: Supervisor,
  ) {}

  post(mail: Mail): Promise<Result<'message/send'>> {
    return this.supervisor.exclusively(mail.runId, () => this.postNow(mail));
  }

  private async postNow(mail: Mail): Promise<Result<'message/send'>> {
    const { runId, kind, payload, heading } = mail;
    const run = this.records.runs.get(runId);
    this.requireAcceptable(run);
    const secrets = secretValuesOf(mail.callerEnv ?? {});
    this.redactor.addSecrets(secrets);
    const messageId = randomUUID();
    const body = mail.sender === 'leader' ? payload : withoutMentions(payload);
    const letter = { messageId, text: heading ? `${withoutMentions(heading(messageId))}\n\n${body}` : body };
    const record = (editor: RunEditor): void => this.record(editor, messageId, mail);

    const session = this.supervisor.sessionOf(runId);
    if (session) {
      requireCapable(session.worker.record.standing, kind);
      await session.post(letter, secrets, () => this.editors.commit(runId, record));
    } else if (mail.onlyIfLive) {
      throw new Error('its worker is gone');
    } else if (run.state === 'queued') {
      await this.editors.commit(runId, record);
    } else {
      const plan = await this.planResume(run, mail);
      await this.editors.commit(runId, (editor) => {
        record(editor);
        this.launches.save(plan.record);
      });
      await this.supervisor.launch(plan, letter);
    }
    const { deliveryState } = this.records.messages.get(messageId);
    return { messageId, deliveryState, sequence: this.journal.lastSequence };
  }

  private async planResume(run: Run, { kind, callerEnv }: Mail): Promise<LaunchPlan> {
    if (run.leaseId !== undefined && !existsSync(this.leases.usable(run.leaseId).path)) {
      const remedy = `End it with \`crewd cancel ${run.runId}\`; \`crewd release\` then saves any commits that it made.`;
      throw new RpcError('invalid_params', `the workspace ${run.workspacePath} has been deleted`, remedy);
    }
    const profile = this.workers.profileOf(run.workerId);
    const terms = { ...run, profile, workspace: run.workspacePath!, resumeSessionId: run.vendorSessionId };
    const plan = await this.planner.plan(terms, this.planner.contextFor(callerEnv));
    const { standing } = plan.record;
    requireCapable(standing, kind);
    if (run.turns > 0)
      requireCapability(standing, 'durability', ['vendorResumable'], 'go on after its worker was stopped');
    return plan;
  }

  private requireAcceptable(run: Run): void {
    const { runId, state, adapter } = run;
    if (isFinal(state)) {
      const remedy = `Carry on its conversation with \`crewd run ${adapter} --continue ${runId}\`.`;
      throw new RpcError('invalid_params', `run ${runId} has ended (state: ${state})`, remedy);
    }
    requireUnquarantined(this.records, runId);
    if (this.records.pendingMessages(runId).length >= LIMITS.pendingMessages) {
      const cause = `run ${runId} already has ${LIMITS.pendingMessages} messages waiting`;
      throw new RpcError('limit_reached', cause, `See what holds it up with \`crewd show ${runId}\`.`);
    }
  }

  private record(editor: RunEditor, messageId: string, mail: Mail): void {
    const { kind, sender, senderWorkerId = null, recipientWorkerId = null, replyTo = null } = mail;
    // Again, because the run may have ended since.
    this.requireAcceptable(editor.run);
    const payload = this.redactor.text(mail.payload);
    editor.recordMessage(messageId, {
      kind,
      direction: 'toWorker',
      sender,
      payload,
      senderWorkerId,
      recipientWorkerId,
      replyTo,
    });
    mail.alongside?.(editor, messageId);
  }
}

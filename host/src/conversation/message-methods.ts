import { randomUUID } from 'node:crypto';
import { isFinal, LIMITS, RpcError } from '@crewd/protocol';
import type { Params, Result, Run } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Redactor, secretValuesOf } from '../journal/redactor.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { requireDeliverable } from '../runs/prompts.js';
import { RunEditors } from '../runs/run-editor.js';
import type { RunEditor } from '../runs/run-editor.js';
import type { LoadedAdapter } from '../plugins/loaded-adapter.js';
import { LaunchPlanner } from '../supervision/launch-planner.js';
import type { LaunchPlan } from '../supervision/launch-planner.js';
import { Launches } from '../supervision/launches.js';
import { Supervisor } from '../supervision/supervisor.js';
import { Tasks } from '../tasks/tasks.js';
import { Workers } from '../tasks/workers.js';
import { Leases } from '../workspaces/leases.js';

type Send = Params<'message/send'>;

function requireCapable(adapter: LoadedAdapter, { kind }: Send): void {
  if (kind === 'steer') adapter.require('steering', ['activeTurn'], 'replace a running turn');
  else adapter.require('steering', ['queued', 'activeTurn'], 'take a follow-up');
}

@singleton()
export class MessageMethods implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly workers: Workers,
    private readonly planner: LaunchPlanner,
    private readonly launches: Launches,
    private readonly leases: Leases,
    private readonly supervisor: Supervisor,
  ) {}

  register(router: Router): void {
    router.add('message/send', 'lead', (params, caller) => this.send(params, caller));
    router.add('message/list', 'read', ({ runId, ...page }) => {
      this.records.runs.get(runId);
      const { items, nextCursor } = this.records.messages.page({ 'run_id = ?': runId }, page);
      return { messages: items, nextCursor };
    });
  }

  send(params: Send, caller: Caller): Promise<Result<'message/send'>> {
    return this.supervisor.exclusively(params.runId, () => this.sendNow(params, caller));
  }

  private async sendNow(params: Send, caller: Caller): Promise<Result<'message/send'>> {
    const { runId, payload: text } = params;
    requireDeliverable(text, '$.payload');
    const run = this.records.runs.get(runId);
    this.requireAcceptable(run, params);
    const secrets = secretValuesOf(params.callerEnv ?? {});
    this.redactor.addSecrets(secrets);
    const messageId = randomUUID();
    const record = (editor: RunEditor): void => this.record(editor, messageId, params, caller);

    const session = this.supervisor.sessionOf(runId);
    if (session) {
      requireCapable(session.worker.adapter, params);
      await session.post({ messageId, text }, secrets, () => this.editors.commit(runId, record));
    } else if (run.state === 'queued') {
      await this.editors.commit(runId, record);
    } else {
      const plan = await this.planResume(run, params);
      await this.editors.commit(runId, (editor) => {
        record(editor);
        this.launches.save(plan.record);
      });
      await this.supervisor.launch(plan, { messageId, text });
    }
    const { deliveryState } = this.records.messages.get(messageId);
    return { messageId, deliveryState, sequence: this.journal.lastSequence };
  }

  private async planResume(run: Run, params: Send): Promise<LaunchPlan> {
    if (run.leaseId !== undefined) this.leases.usable(run.leaseId);
    const profile = this.workers.profileOf(run.workerId);
    const terms = { ...run, profile, workspace: run.workspacePath!, resumeSessionId: run.vendorSessionId };
    const plan = await this.planner.plan(terms, this.planner.contextFor(params.callerEnv));
    requireCapable(plan.adapter, params);
    if (run.turns > 0) plan.adapter.require('resume', ['session'], 'resume a session');
    return plan;
  }

  private requireAcceptable({ runId, taskId, state, adapter }: Run, params: Send): void {
    if (isFinal(state)) {
      const remedy = `Carry on its conversation with \`crewd run ${adapter} --continue ${runId}\`.`;
      throw new RpcError('invalid_params', `run ${runId} has ended (state: ${state})`, remedy);
    }
    if (params.taskId !== undefined && params.taskId !== taskId) {
      throw new RpcError('invalid_params', `$.taskId is not the task of run ${runId}`, 'Leave it out.');
    }
    if (this.records.pendingMessages(runId).length >= LIMITS.pendingMessages) {
      const cause = `run ${runId} already has ${LIMITS.pendingMessages} messages waiting`;
      throw new RpcError('limit_reached', cause, `See what holds it up with \`crewd show ${runId}\`.`);
    }
  }

  private record(editor: RunEditor, messageId: string, params: Send, caller: Caller): void {
    const { kind, payload, senderWorkerId = null, recipientWorkerId = null, replyTo = null } = params;
    // Again, because the run may have ended since.
    this.requireAcceptable(editor.run, params);
    this.tasks.claim(editor.change, editor.run.taskId, caller);
    for (const workerId of [senderWorkerId, recipientWorkerId]) if (workerId) this.records.workers.get(workerId);
    if (replyTo) this.records.messages.get(replyTo);
    editor.recordMessage(messageId, {
      kind,
      payload: this.redactor.text(payload),
      senderWorkerId,
      recipientWorkerId,
      replyTo,
    });
  }
}

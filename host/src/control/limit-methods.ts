import { RpcError } from '@crewd/protocol';
import type { Params, Result } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Mailroom } from '../conversation/mailroom.js';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { RunEditors } from '../runs/run-editor.js';
import type { RunEditor } from '../runs/run-editor.js';
import { tokensUsed } from '../runs/state-machine.js';
import { Supervisor } from '../supervision/supervisor.js';
import { Tasks } from '../tasks/tasks.js';
import { RunMethods } from './run-methods.js';

const NUDGE = 'What is your status? Say briefly what is done, what is left, and whether anything blocks you.';

/** The leader's answers to a run that has gone over its time or its tokens. */
@singleton()
export class LimitMethods implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly supervisor: Supervisor,
    private readonly runs: RunMethods,
    private readonly mailroom: Mailroom,
  ) {}

  register(router: Router): void {
    router.add('run/timeoutAck', 'lead', (params, caller) => this.acknowledge(params, caller));
    router.add('run/extend', 'lead', (params, caller) => this.extend(params, caller));
  }

  private async acknowledge(
    { runId, decision }: Params<'run/timeoutAck'>,
    caller: Caller,
  ): Promise<Result<'run/timeoutAck'>> {
    if (decision === 'abort')
      return this.runs.end(runId, 'cancelled', `aborted by the ${caller.role} after a timeout`, caller);
    await this.editors.commit(runId, (editor) => {
      this.claimOpen(editor, caller);
      if (editor.run.timeout) editor.append({ type: 'timeoutAcknowledged', payload: { decision } });
    });
    const nudge =
      decision === 'nudge'
        ? await this.mailroom.post({ runId, kind: 'question', sender: 'crew', payload: NUDGE })
        : undefined;
    this.supervisor.sessionOf(runId)?.clocks.restart();
    const { state } = this.records.runs.get(runId);
    return { runId, state, messageId: nudge?.messageId, sequence: this.journal.lastSequence };
  }

  private async extend({ runId, tokens }: Params<'run/extend'>, caller: Caller): Promise<Result<'run/extend'>> {
    const result = await this.editors.commit(runId, (editor) => {
      this.claimOpen(editor, caller);
      const { tokenLimit, state } = editor.run;
      if (tokenLimit === null)
        throw new RpcError('invalid_params', `run ${runId} has no token cap`, 'There is nothing to extend.');
      // From what is used, since a single reply can overshoot the cap by any amount.
      const limit = Math.max(tokenLimit, tokensUsed(editor.run)) + tokens;
      editor.append({ type: 'budgetExtended', payload: { limit } });
      if (state === 'paused') editor.unpause();
      return { runId, state: editor.run.state, tokenLimit: limit, sequence: this.journal.lastSequence };
    });
    await this.supervisor.sessionOf(runId)?.catchUp();
    return result;
  }

  private claimOpen(editor: RunEditor, caller: Caller): void {
    this.tasks.claim(editor.change, editor.requireOpen().taskId, caller);
  }
}

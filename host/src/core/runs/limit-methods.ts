import { costOf, RpcError } from '@crewd/protocol';
import type { Params, Result } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import type { Service } from '../feature.js';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { MessageService } from '../messages/message-service.js';
import type { Actor } from '../rpc/actor.js';
import type { Router } from '../rpc/router.js';
import { Supervisor } from '../sessions/supervisor.js';
import { RunEditors } from './run-editor.js';
import type { RunEditor } from './run-editor.js';
import { RunEndings } from './run-methods.js';
import { roundUsd, tokensUsed } from './state-machine.js';
import { Tasks } from './tasks.js';

const NUDGE = 'What is your status? Say briefly what is done, what is left, and whether anything blocks you.';

/** Counts from the tokens used, since a single reply can overshoot the cap by any amount. */
function addTokens(editor: RunEditor, tokens: number): void {
  const { runId, tokenLimit, costLimitUsd } = editor.run;
  if (tokenLimit === null) {
    const remedy = costLimitUsd === undefined ? 'There is nothing to extend.' : 'Give `usd` to raise its cost cap.';
    throw new RpcError('not_applicable', `run ${runId} has no token cap`, remedy);
  }
  editor.append({ type: 'budgetExtended', payload: { limit: Math.max(tokenLimit, tokensUsed(editor.run)) + tokens } });
}

/** Counts from the cost so far, as `addTokens` does. */
function addDollars(editor: RunEditor, usd: number): void {
  const { runId, tokenLimit, costLimitUsd } = editor.run;
  if (costLimitUsd === undefined) {
    const remedy = tokenLimit === null ? 'There is nothing to extend.' : 'Give `tokens` to raise its token cap.';
    throw new RpcError('not_applicable', `run ${runId} has no cost cap`, remedy);
  }
  const limitUsd = roundUsd(Math.max(costLimitUsd, costOf(editor.run)?.usd ?? 0) + usd);
  editor.append({ type: 'costLimitExtended', payload: { limitUsd } });
}

/** The leader's answers to a run that has gone over its time, its tokens or its cost. */
@service()
export class LimitMethods implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly supervisor: Supervisor,
    private readonly endings: RunEndings,
    private readonly messages: MessageService,
  ) {}

  register(router: Router): void {
    router.add('run/timeoutAck', 'lead', (params, actor) => this.acknowledge(params, actor));
    router.add('run/extend', 'lead', (params, actor) => this.extend(params, actor));
  }

  private async acknowledge(
    { runId, decision }: Params<'run/timeoutAck'>,
    actor: Actor,
  ): Promise<Result<'run/timeoutAck'>> {
    if (decision === 'abort')
      return this.endings.end(runId, 'cancelled', `aborted by the ${actor.role} after a timeout`, actor);
    await this.editors.commit(runId, (editor) => {
      this.claimOpen(editor, actor);
      if (editor.run.timeout) editor.append({ type: 'timeoutAcknowledged', payload: { decision } });
    });
    const nudge =
      decision === 'nudge'
        ? await this.messages.post({ runId, kind: 'question', sender: 'crew', payload: NUDGE })
        : undefined;
    this.supervisor.sessionOf(runId)?.restartTimeouts();
    const { state } = this.records.runs.get(runId);
    return { runId, state, messageId: nudge?.messageId, sequence: this.journal.lastSequence };
  }

  private async extend({ runId, tokens, usd }: Params<'run/extend'>, actor: Actor): Promise<Result<'run/extend'>> {
    if (tokens === undefined && usd === undefined)
      throw new RpcError('bad_params', 'run/extend was given nothing to add', 'Give `tokens`, `usd` or both.');
    const result = await this.editors.commit(runId, (editor) => {
      this.claimOpen(editor, actor);
      if (tokens !== undefined) addTokens(editor, tokens);
      if (usd !== undefined) addDollars(editor, usd);
      if (editor.run.state === 'paused') editor.unpause();
      // The run may be over its other limit too.
      editor.pauseIfOverBudget();
      const { state, tokenLimit, costLimitUsd } = editor.run;
      return { runId, state, tokenLimit: tokenLimit ?? 0, costLimitUsd, sequence: this.journal.lastSequence };
    });
    await this.supervisor.sessionOf(runId)?.catchUp();
    return result;
  }

  private claimOpen(editor: RunEditor, actor: Actor): void {
    this.tasks.claim(editor.change, editor.requireOpen().taskId, actor);
  }
}

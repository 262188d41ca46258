import { isFinal, RpcError } from '@crewd/protocol';
import type { Params, Result } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { RunEditors } from '../runs/run-editor.js';
import type { RunEditor } from '../runs/run-editor.js';
import { Supervisor } from '../supervision/supervisor.js';
import { Tasks } from '../tasks/tasks.js';

type Decide = Params<'policy/violation/decide'>;

@singleton()
export class ViolationMethods implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly supervisor: Supervisor,
  ) {}

  register(router: Router): void {
    router.add('policy/violation/list', 'read', ({ runId, pending, ...page }) => {
      const { items, nextCursor } = this.records.violations.page({ 'run_id = ?': runId, 'pending = ?': pending }, page);
      return { violations: items, nextCursor };
    });
    router.add('policy/violation/decide', 'lead', (params, caller) => this.decide(params, caller));
  }

  private decide(params: Decide, caller: Caller): Promise<Result<'policy/violation/decide'>> {
    const { violationId, resolution } = params;
    const { runId } = this.records.violations.get(violationId);
    return this.supervisor.exclusively(runId, async () => {
      const outcome = await this.editors.commit(runId, (editor) => this.record(editor, params, caller));
      const session = this.supervisor.sessionOf(runId);
      await (resolution === 'cancel' ? session?.stop() : session?.catchUp());
      const quarantineCleared = resolution === 'release' && !this.records.runs.get(runId).flags.policyQuarantined;
      return { violationId, outcome, quarantineCleared, sequence: this.journal.lastSequence };
    });
  }

  private record(editor: RunEditor, { violationId, resolution }: Decide, caller: Caller): 'decided' | 'alreadyDecided' {
    const { runId, taskId, resolution: earlier } = this.records.violations.get(violationId);
    if (earlier === resolution) return 'alreadyDecided';
    if (earlier !== null) {
      const cause = `violation ${violationId} was already decided as ${earlier}`;
      throw new RpcError('invalid_params', cause, 'A decision cannot be changed.');
    }
    this.tasks.claim(editor.change, taskId, caller);
    // Cancelling the run leaves nothing to decide about its other violations.
    const decided = resolution === 'cancel' ? this.records.openViolations(runId) : [{ violationId }];
    for (const violation of decided) {
      editor.append({ type: 'policyViolationDecided', payload: { violationId: violation.violationId, resolution } });
    }
    if (resolution === 'release') {
      editor.setFlags({ policyQuarantined: this.records.openViolations(runId).length > 0 });
      editor.followWorker();
    } else if (!isFinal(editor.run.state)) {
      editor.end('cancelled', `cancelled by the ${caller.role} for starting a subagent`);
    }
    return 'decided';
  }
}

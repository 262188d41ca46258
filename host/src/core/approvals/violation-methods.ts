import { isFinal, RpcError } from '@crewd/protocol';
import type { Params, Result } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import type { Service } from '../feature.js';
import { Jobs } from '../jobs.js';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import type { Actor } from '../rpc/actor.js';
import type { Router } from '../rpc/router.js';
import { RunEditors } from '../runs/run-editor.js';
import type { RunEditor } from '../runs/run-editor.js';
import { Tasks } from '../runs/tasks.js';
import { Supervisor } from '../sessions/supervisor.js';

type Decide = Params<'policy/violation/decide'>;

@service()
export class ViolationMethods implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly supervisor: Supervisor,
    private readonly jobs: Jobs,
  ) {}

  register(router: Router): void {
    router.add('policy/violation/list', 'read', ({ runId, pending, ...page }) => {
      const { items, nextCursor } = this.records.violations.page({ runId, pending }, page);
      return { violations: items, nextCursor };
    });
    router.add('policy/violation/decide', 'lead', (params, actor) => this.decide(params, actor));
  }

  private decide(params: Decide, actor: Actor): Promise<Result<'policy/violation/decide'>> {
    const { violationId, resolution } = params;
    const { runId } = this.records.violations.get(violationId);
    return this.jobs.exclusively(`run:${runId}`, async () => {
      const outcome = await this.editors.commit(runId, (editor) => this.record(editor, params, actor));
      const session = this.supervisor.sessionOf(runId);
      await (resolution === 'cancel' ? session?.stop() : session?.catchUp());
      const quarantineCleared = resolution === 'release' && !this.records.runs.get(runId).flags.policyQuarantined;
      return { violationId, outcome, quarantineCleared, sequence: this.journal.lastSequence };
    });
  }

  private record(editor: RunEditor, { violationId, resolution }: Decide, actor: Actor): 'decided' | 'alreadyDecided' {
    const { runId, taskId, resolution: earlier } = this.records.violations.get(violationId);
    if (earlier === resolution) return 'alreadyDecided';
    if (earlier !== null) {
      const cause = `violation ${violationId} was already decided as ${earlier}`;
      throw new RpcError('already_decided', cause, 'A decision cannot be changed.');
    }
    this.tasks.claim(editor.change, taskId, actor);
    // Cancelling the run leaves nothing to decide about its other violations.
    const decided = resolution === 'cancel' ? this.records.openViolations(runId) : [{ violationId }];
    for (const violation of decided) {
      editor.append({ type: 'policyViolationDecided', payload: { violationId: violation.violationId, resolution } });
    }
    if (resolution === 'release') {
      editor.setFlags({ policyQuarantined: this.records.openViolations(runId).length > 0 });
      editor.refreshState();
    } else if (!isFinal(editor.run.state)) {
      editor.end('cancelled', `cancelled by the ${actor.role} for starting a subagent`);
    }
    return 'decided';
  }
}

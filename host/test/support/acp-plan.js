import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { withPlans } from './plans.js';
import { sandbox } from './sandbox.js';

/** Lands a task that one real vendor writes and another reviews. */
export async function checkPlan(adapter, review) {
  const script = ({ prompt, step }) => {
    if (step > 0) return { text: 'Done.' };
    if (prompt.includes('Review another'))
      return { tool: box.toolsOf(review).workerTool('crew_review', { verdict: 'approve' }) };
    const [workspace] = readdirSync(box.paths.workspaces).filter((name) => !name.includes('.'));
    return { tool: box.toolsOf(adapter).write(join(box.paths.workspaces, workspace, 'unit.txt'), 'fortnight') };
  };
  const box = withPlans(await sandbox({ vendors: [adapter, review], script }), {
    verify: { command: 'test -s unit.txt' },
  });
  const plan = await box.runPlan([{ id: 'unit', prompt: 'Add a unit', adapter, review }]);
  assert.deepEqual([plan.tasks[0].state, plan.tasks[0].reason], ['landed', null]);
  assert.deepEqual([box.onBranch('unit.txt').trim(), plan.tasks[0].runIds.length], ['fortnight', 2]);
}

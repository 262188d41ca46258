import assert from 'node:assert/strict';
import { join } from 'node:path';
import { auditCheckout, auditRecords, findLeaks } from './chaos/audit.js';
import { runChaos } from './chaos/chaos.js';
import { sandbox } from './support/sandbox.js';

describe('chaos', () => {
  it('leaves no violation after thirty random kills', async () => {
    const { counts, violations } = await runChaos(await sandbox(), { seed: 7, kills: 30 });
    assert.deepEqual(violations, []);
    assert.ok(counts.kills.daemon > 0 && counts.merges > 0 && counts.landings > 0, JSON.stringify(counts));
  });

  it('has an audit that notices a loss, a repeat and a leak', async () => {
    const box = await sandbox();
    box.useStandIn();
    const { runId } = await box.idleRun();
    for (let times = 0; times < 2; times++) await box.act(runId, { say: 'twice' });
    await box.json('finish', runId, '--failed');
    await box.idleRun();
    const events = await box.events();
    const doubled = [...events, events.find(({ event }) => event.type === 'adapterTurnEvent')];
    const found = await auditRecords(box, doubled, [{ type: 'message', runId, messageId: 'lost' }], new Set());
    assert.match(
      found.join('\n'),
      /and lost.*\na gap.*\n.*prompt twice[^]*nobody harmed.*\n.*turns 1,2,3 and ended 1,2,3,1$/,
    );
    for (const _ of [1, 2]) box.git('commit', '--allow-empty', '--message', 'Again\n\nCrew-Run: twice');
    box.git(
      'update-ref',
      '-m',
      'crew: land',
      'HEAD',
      box.git('commit-tree', '-p', 'HEAD', '-m', 'Unchecked', 'HEAD^{tree}').trim(),
    );
    box.write('half', '');
    assert.match(
      auditCheckout(box, [{ type: 'landing', runId }]).join('\n'),
      /is lost\n.*landed twice\n.*unchecked\n.*half written/,
    );
    box.write(join(box.paths.workspaces, 'stray'), '');
    assert.match(findLeaks(box).join('\n'), /process \d+ is left[^]*\.keeper is left[^]*workspaces\/stray is left/);
  });
});

import assert from 'node:assert/strict';
import { join } from 'node:path';
import plugin from '@crewd/display-herdr';
import { checkAwkwardPaths } from '../../../host/test/support/displays.js';
import { sandbox, until } from '../../../host/test/support/sandbox.js';
import { Herdr } from './stand-in.js';

describe(`display-herdr, against a stand-in ${process.env.HERDR_API_SCHEMA ? 'checked by' : 'without'} the API schema`, () => {
  let box;
  let herdr;
  let inside;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
    herdr = new Herdr(box.env);
    inside = { ...box.env, ...(await herdr.listen(join(box.root, 'herdr.sock'))) };
  });
  afterEach(() => {
    herdr.close();
    assert.deepEqual(herdr.complaints, []);
  });

  async function start(prompt, displayPreference) {
    const runId = await box.startStandIn(prompt, { callerEnv: inside, displayPreference });
    const { pane: opened } = await box.call('run/get', { runId });
    return { runId, opened, pane: herdr.panes.find(({ pane_id }) => pane_id === opened.paneRef) };
  }

  it("opens splits, tabs and workspaces beside the caller's pane, wherever that has moved", async () => {
    herdr.moveToNewWorkspace(herdr.caller);
    const { pane_id, workspace_id, tab_id } = herdr.caller;
    assert.deepEqual((await start('a')).pane.splitOf, [pane_id, 'right']);
    assert.deepEqual((await start('b', { placement: 'splitDown' })).pane.splitOf, [pane_id, 'down']);
    const { pane: tab } = await start('c', { placement: 'tab' });
    assert.ok(tab.workspace_id === workspace_id && tab.tab_id !== tab_id);
    assert.notEqual((await start('d', { placement: 'workspace' })).pane.workspace_id, workspace_id);
  });

  it('stacks workers in one column beside the caller, and opens tabs when that is full', async () => {
    const started = await Promise.all(['a', 'b', 'c'].map((prompt) => start(prompt)));
    assert.deepEqual(
      started.map(({ opened }) => opened.placement).toSorted((a, b) => a.localeCompare(b)),
      ['splitDown', 'splitRight', 'tab'],
    );
    assert.deepEqual([herdr.caller.rect.width, herdr.caller.rect.height], [100, 50]);
  });

  it('opens a tab beside a caller that is too narrow to split', async () => {
    herdr.caller.rect.width = 80;
    assert.equal((await start('a')).opened.placement, 'tab');
  });

  it('settles for a tab when the tab is zoomed, unless a split was asked for', async () => {
    herdr.isZoomed = true;
    assert.equal((await start('a')).opened.placement, 'tab');
    const { runId, opened } = await start('b', { ordered: ['herdr'], placement: 'splitRight' });
    assert.deepEqual([opened.backend, herdr.panes.length], ['hidden', 2]);
    assert.match((await box.payloads(runId, 'paneDowngraded'))[0].reason, /zoomed_tab/);
  });

  it('follows the run across a move and a daemon crash, and clears only its own tokens', async () => {
    const { runId, pane } = await start([{ until: 'go', ask: 'a private command' }]);
    pane.tokens.theirs = 'kept';
    const reaches = (status, state) =>
      until(status, () => pane.agent_status === status && pane.tokens.crew_state === state);
    await reaches('working', 'working');
    herdr.moveToNewWorkspace(pane);
    await box.killDaemon();
    box.release('go');
    const { approvalId } = await box.attention(runId, 'approval');
    await reaches('blocked', 'waitingUser');
    const title = `standIn ${runId.slice(0, 8)} needs you: approval - ${(await box.call('run/get', { runId })).title}`;
    await until('the person is told', () => herdr.notifications.length > 0);
    assert.deepEqual([pane.title, pane.label], [title, title]);

    await box.json('approve', approvalId);
    await reaches('idle', 'waitingUser');
    await box.json('finish', runId, '--failed');
    await reaches('unknown', undefined);
    assert.deepEqual([pane.tokens, pane.agent, pane.title], [{ theirs: 'kept' }, null, null]);
    assert.deepEqual(
      herdr.notifications.map(({ body }) => body),
      [title],
    );
  });

  it('refuses an older protocol, and a server that dies fails no run', async () => {
    herdr.protocol = 19;
    const old = await start('a', { ordered: ['herdr'] });
    assert.match((await box.payloads(old.runId, 'paneDowngraded'))[0].reason, /speaks protocol 19/);
    herdr.protocol = 21;
    const { runId, opened } = await start([{ until: 'go', say: 'fine' }]);
    assert.equal(opened.backend, 'herdr');
    herdr.close();
    box.release('go');
    assert.equal((await box.json('wait', runId)).resultText, 'fine');
  });

  it('opens awkward paths, and runs nothing in them', () => checkAwkwardPaths(plugin, box, inside));
});

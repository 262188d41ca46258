import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import plugin from '@crewd/display-tmux';
import { checkAwkwardPaths } from '../../../host/test/support/displays.js';
import { addMachine } from '../../../host/test/support/machines.js';
import { CREWD, isAlive, requireVendors, sandbox, until } from '../../../host/test/support/sandbox.js';

describe('display-tmux, on a private server', () => {
  let box;
  let tmux;
  let inside;

  before(function () {
    if (spawnSync('tmux', ['-V']).status === 0) return;
    console.log('      skipped: it needs tmux');
    this.skip();
  });

  async function startServer(options) {
    box = await sandbox(options);
    box.useStandIn();
    const socket = join(box.root, 'tmux, private');
    tmux = (...args) =>
      execFileSync('tmux', ['-S', socket, '-f', '/dev/null', ...args], { env: box.env, encoding: 'utf8' }).trimEnd();
    // The caller is not in the server's newest session, which is where an unaimed command would land.
    const [pid, pane] = tmux(
      'new-session',
      '-d',
      '-s',
      'mine',
      '-x',
      '200',
      '-y',
      '50',
      '-c',
      box.repository,
      '-P',
      '-F',
      '#{pid} #{pane_id}',
      'sh',
    ).split(' ');
    tmux('new-session', '-d', '-s', 'other', 'sh');
    inside = { ...box.env, TMUX: `${socket},${pid},0`, TMUX_PANE: pane };
  }
  afterEach(() => tmux('kill-server'));

  const describePane = (pane, format) => tmux('display-message', '-p', '-t', pane, format);
  const panes = () => tmux('list-panes', '-a', '-F', '#{pane_id}').split('\n');
  const shows = (pane, pattern) =>
    until(`${pane} shows ${pattern}`, () => pattern.test(tmux('capture-pane', '-p', '-t', pane)));
  const paneOf = async (runId) => (await box.call('run/get', { runId })).pane;
  const start = (prompt, displayPreference) => box.startStandIn(prompt, { callerEnv: inside, displayPreference });

  describe('with the real claude', () => {
    requireVendors();

    it('shows the worker in a split that a person can type into, close and reopen', async () => {
      await startServer({
        vendors: ['claude'],
        script: ({ prompt }) => ({ text: `Heard: ${prompt.trim().toUpperCase()}` }),
      });
      tmux('send-keys', '-t', inside.TMUX_PANE, `${CREWD.join(' ')} run claude "say one" --keep`, 'Enter');
      await shows(inside.TMUX_PANE, /Heard: SAY ONE/);
      const [{ runId, pane, pid }] = (await box.json('runs')).runs;
      assert.deepEqual([pane.backend, pane.placement], ['tmux', 'splitRight']);
      await shows(pane.paneRef, /Claude Code v[^]*Heard: SAY ONE/);

      tmux('send-keys', '-t', pane.paneRef, '-l', 'private words');
      await shows(pane.paneRef, /❯\sprivate words/);
      tmux('send-keys', '-t', pane.paneRef, 'Enter');
      const { flags } = await box.runWhen(
        runId,
        'a second turn settles',
        (run) => run.turns === 2 && run.flags.turnSettled,
      );
      assert.equal(flags.needsReconciliation, true);
      assert.equal((await box.json('result', runId)).resultText, 'Heard: PRIVATE WORDS');
      assert.deepEqual(await box.payloads(runId, 'runResumed'), [{ cause: 'realUserTurn' }]);
      assert.deepEqual((await box.payloads(runId, 'outOfBandInput'))[0], { backend: 'tmux', paneRef: pane.paneRef });
      assert.doesNotMatch(JSON.stringify(await box.events()), /private words/);

      tmux('kill-pane', '-t', pane.paneRef);
      await box.runWhen(runId, 'the pane is missed', (run) => run.pane === null);
      assert.ok(isAlive(pid));
      const reopened = await box.call('pane/reopen', { runId, callerEnv: inside });
      await shows(reopened.paneRef, /Heard: SAY ONE[^]*private words[^]*Heard: PRIVATE WORDS/);
      assert.equal((await box.call('pane/reopen', { runId, callerEnv: inside })).paneRef, reopened.paneRef);
    });
  });

  describe('with the stand-in', () => {
    beforeEach(() => startServer());

    it("opens where the caller is, without the focus, and titles the pane with the run's state", async () => {
      // The daemon starts outside tmux.
      await box.connect();
      const runId = await start([{ until: 'go', ask: 'may I' }]);
      const { paneRef } = await paneOf(runId);
      assert.equal(
        describePane(paneRef, '#{window_id} #{pane_active}'),
        `${describePane(inside.TMUX_PANE, '#{window_id}')} 0`,
      );
      const titled = (state) =>
        until(state, () =>
          describePane(paneRef, '#{pane_title}').startsWith(`standIn ${runId.slice(0, 8)} ${state} - [{`),
        );
      await titled('working');
      await box.killDaemon();
      await box.connect();
      box.release('go');
      await titled('needs you: approval');
      await shows(paneRef, /asks for approval/);
    });

    it('stacks workers beside the caller, then gives them windows', async () => {
      const runIds = await Promise.all(['a', 'b', 'c', 'd'].map((prompt) => start(prompt)));
      const opened = await Promise.all(runIds.map(paneOf));
      assert.deepEqual(
        opened.map(({ placement }) => placement).toSorted((a, b) => a.localeCompare(b)),
        ['splitDown', 'splitRight', 'window', 'window'],
      );
      assert.equal(describePane(inside.TMUX_PANE, '#{pane_height} #{pane_active} #{window_active}'), '50 1 1');
      assert.deepEqual(
        new Set(opened.map(({ paneRef }) => describePane(paneRef, '#{session_name}'))),
        new Set(['mine']),
      );
    });

    it('shows a worker of another machine, which a person can type into', async () => {
      const far = await addMachine(box, 'far');
      const runId = await box.startStandIn([{ dialog: 'Go on? y/n' }], { on: 'far', callerEnv: inside });
      const { paneRef } = await until('it has a pane', () => paneOf(runId));
      await shows(paneRef, /Go on\? y\/n/);
      tmux('send-keys', '-t', paneRef, 'y');
      await until('the worker has the key', () => far.logged('dialogKey').includes('y'));
      await box.call('run/wait', { runId });
      await box.call('run/finish', { runId });
      await until('the pane is closed', () => !panes().includes(paneRef));
    });

    it('leaves a zoomed pane zoomed', async () => {
      tmux('split-window', '-d', '-t', inside.TMUX_PANE, 'sh');
      tmux('resize-pane', '-Z', '-t', inside.TMUX_PANE);
      assert.equal((await paneOf(await start('a'))).placement, 'window');
      assert.equal(describePane(inside.TMUX_PANE, '#{window_zoomed_flag}'), '1');
    });

    it('gives the placement that is asked for, or hidden with one paneDowngraded', async () => {
      const below = await paneOf(await start('a', { placement: 'splitDown' }));
      assert.equal(describePane(below.paneRef, '#{pane_left} #{pane_at_bottom}'), '0 1');
      const runId = await start('b', { ordered: ['tmux'], placement: 'workspace' });
      assert.equal((await box.json('wait', runId)).resultText, 'echo: b');
      assert.deepEqual(await box.payloads(runId, 'paneDowngraded'), [
        {
          requestedBackend: 'tmux',
          requestedPlacement: 'workspace',
          actualBackend: 'hidden',
          reason: 'tmux: it has no workspace placement',
        },
      ]);
    });

    it('opens nothing under CREW_FORCE_HIDDEN_DISPLAYS', async () => {
      await box.crewd(['runs'], { env: { CREW_FORCE_HIDDEN_DISPLAYS: '' } });
      const runId = await start('a');
      assert.match((await box.payloads(runId, 'paneDowngraded'))[0].reason, /CREW_FORCE_HIDDEN_DISPLAYS/);
      assert.equal(panes().length, 2);
    });

    for (const [closeOnExit, kept] of [
      ['onSuccess', ['failed']],
      ['never', ['succeeded', 'failed']],
      ['always', []],
    ]) {
      it(`keeps the panes of ${kept.join(' and ') || 'no'} runs when closeOnExit is ${closeOnExit}`, async () => {
        box.useStandIn({}, { display: { closeOnExit } });
        for (const outcome of ['succeeded', 'failed']) {
          const runId = await start('a');
          const { paneRef } = await paneOf(runId);
          await box.json('wait', runId);
          await shows(paneRef, /-{40}/);
          await box.call('run/finish', { runId, outcome });
          if (kept.includes(outcome)) {
            await until('it is retitled', () =>
              describePane(paneRef, '#{pane_title}').endsWith(`${outcome === 'failed' ? 'failed' : 'done'} - a`),
            );
            await shows(paneRef, /-{40}[^]*The worker has ended/);
            tmux('send-keys', '-t', paneRef, 'Enter');
          }
          await until('the pane is gone', () => !panes().includes(paneRef));
          await assert.rejects(box.call('pane/reopen', { runId }), { code: -32602 });
        }
      });
    }

    it('opens awkward paths, and runs nothing in them', () => checkAwkwardPaths(plugin, box, inside));

    it('is probed without being changed', async () => {
      const probe = async (env) =>
        JSON.parse((await box.crewd(['display', 'probe', 'tmux', '--json'], { env })).stdout);
      const { available, active, version, dimensions } = await probe(inside);
      assert.deepEqual(
        [available, active, `tmux ${version}`, dimensions],
        [true, true, tmux('-V'), { columns: 200, rows: 50 }],
      );
      assert.equal((await probe({})).reason, 'the caller is not inside tmux');
      assert.equal((await probe({ ...inside, TMUX: `${box.root}/gone,1,0` })).available, false);
      assert.equal((await box.crewd(['display', 'probe', 'hologram'])).status, 1);
      assert.equal(panes().length, 2);
    });
  });
});

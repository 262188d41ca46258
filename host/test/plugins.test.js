import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readCatalog } from '../dist/core/plugins/catalog.js';
import { sandbox, STAND_IN } from './support/sandbox.js';

const STAND_IN_PACKAGE = JSON.parse(readFileSync(join(STAND_IN, 'package.json'), 'utf8'));

describe('the plugin host', () => {
  let box;
  beforeEach(async () => (box = await sandbox()));

  /** Installs a package beside the user's config. By default it is the stand-in under another name. */
  function install(name, { manifest = {}, source, overrides = '' } = {}) {
    const directory = join(box.home, '.omp/node_modules', name);
    const crew = { ...STAND_IN_PACKAGE.crew, name, aliases: [], ...manifest };
    box.write(join(directory, 'package.json'), JSON.stringify({ name, version: '1.2.3', type: 'module', crew }));
    const wrapper = `import base from '${STAND_IN}/adapter.js'; export default (host) => ({ ...base(host), ${overrides} });`;
    box.write(join(directory, 'adapter.js'), source ?? wrapper);
    return name;
  }

  it('reports each unusable manifest by name, and keeps the rest', () => {
    const specifiers = [
      install('future', { manifest: { apiVersion: '^2.0.0' } }),
      install('shapeless', { manifest: { capabilities: {} } }),
      install('squatter', { manifest: { aliases: ['claude'] } }),
      install('escaper', { manifest: { entry: '../good/adapter.js' } }),
      'absent',
      install('good'),
    ];
    const { plugins, problems } = readCatalog(
      specifiers.map((specifier) => ({ specifier, base: join(box.home, '.omp'), origin: 'config' })),
    );
    assert.equal(plugins.at(-1).manifest.name, 'good');
    const expected = [
      /future .*needs plugin API \^2\.0\.0, and this crewd has 1\./,
      /shapeless .*\$\.crew\.capabilities\.protocol is required/,
      /squatter .*taken by @crewd\/adapter-claude/,
      /escaper .*outside the package/,
      /absent .*not installed/,
    ];
    assert.equal(problems.length, expected.length);
    expected.forEach((pattern, index) => assert.match(problems[index], pattern));
  });

  it("runs a plugin's code only when a run needs it", async () => {
    const marker = join(box.root, 'imported');
    const source = `import { writeFileSync } from 'node:fs'; writeFileSync('${marker}', ''); throw new Error('boom');`;
    box.configure({ plugins: [install('bomb', { source }), install('good')] });
    assert.equal((await box.json('run', 'good', 'hello')).resultText, 'echo: hello');
    assert.equal(existsSync(marker), false);
    assert.match(
      (await box.crewd(['run', 'bomb', 'hello'])).stderr,
      /adapter_unavailable: plugin bomb 1\.2\.3 failed in loading: boom/,
    );
    assert.equal(existsSync(marker), true);
  });

  for (const [overrides, message] of [
    ['launch: () => ({ args: [1] })', /failed in launch: in what it returned, \$\.args\[0\] must be string/],
    ['launch: async () => { throw new Error("late"); }', /failed in launch: it returned a promise/],
    ['launch: () => ({ args: [], files: { "../../../../x": "" } })', /could not be started: the file .* lies outside/],
    ['deliver: () => { throw new Error("cannot"); }', /plugin faulty 1\.2\.3 failed in deliver: cannot/],
  ]) {
    it(`names a plugin with ${overrides}, and harms no other run`, async () => {
      box.configure({ plugins: [install('faulty', { overrides }), STAND_IN] });
      const bystander = await box.startStandIn([{ until: 'go' }, { say: 'fine' }]);
      const { status, stderr } = await box.crewd(['run', 'faulty', 'hello']);
      assert.equal(status, 1);
      assert.match(stderr, message);
      box.release('go');
      assert.equal((await box.json('wait', bystander)).resultText, 'fine');
    });
  }

  it('reports an interpreter that throws or returns nonsense, and reads on', async () => {
    box.useStandIn();
    for (const [emit, message] of [
      ['throw', /interpreter tripped/],
      [{ type: 'text', text: 5 }, /\$\.observations\[0\]\.text must be string/],
    ]) {
      const runId = await box.startStandIn([{ emit }, { say: 'still here' }]);
      assert.equal((await box.call('run/wait', { runId })).resultText, 'still here');
      const [health] = await box.payloads(runId, 'adapterProtocolHealthEvent');
      assert.equal(health.healthy, false);
      assert.match(health.detail, message);
      assert.equal((await box.json('show', runId)).flags.protocolUnhealthy, true);
      await box.json('send', runId, 'a clean turn', '--wait');
      assert.equal((await box.json('show', runId)).flags.protocolUnhealthy, false);
    }
  });

  it("checks a profile's options with the plugin's schema, and hands them to it", async () => {
    box.useStandIn();
    const register = (options) => box.call('profile/register', { adapter: 'standIn', startupOptions: options });
    await assert.rejects(register({ standIn: { mood: 'odd' } }), {
      code: -32602,
      message: /^\$\.startupOptions\.standIn\.mood must be one of/,
    });
    await assert.rejects(register({ other: {} }), { code: -32602 });
    const { profileId } = await register({ standIn: { mood: 'good' } });
    const [{ workerId }, { taskId }] = [await box.call('worker/create', { profileId }), await box.call('task/upsert')];
    const { runId } = await box.call('run/submit', { taskId, workerId, prompt: 'hello' });
    await box.call('run/wait', { runId });
    assert.deepEqual(JSON.parse(box.logged('env')[0].LAUNCH).options, { mood: 'good' });
  });

  it('refuses what an adapter does not declare', async () => {
    const capabilities = { ...STAND_IN_PACKAGE.crew.capabilities, steering: 'queued', resume: 'none' };
    box.configure({ plugins: [install('modest', { manifest: { capabilities } })] });
    const { runId } = await box.json('run', 'modest', 'hello', '--keep');
    await assert.rejects(box.call('message/send', { runId, kind: 'steer', payload: 'a' }), { code: -32003 });
    await box.json('finish', runId);
    await assert.rejects(box.call('run/retry', { priorRunId: runId, resume: true }), { code: -32003 });
  });

  it('names a plugin that never finishes loading, and harms no other run', async () => {
    box.configure({ plugins: [install('stuck', { source: 'await new Promise(() => {});' }), STAND_IN] });
    const stuck = box.crewd(['run', 'stuck', 'hello']);
    assert.equal((await box.json('run', 'standIn', 'hello')).resultText, 'echo: hello');
    assert.match((await stuck).stderr, /plugin stuck 1\.2\.3 failed in loading: it did not answer within 10 s/);
  });

  it('falls back to the hidden display when the one asked for is missing', async () => {
    box.useStandIn();
    const plain = await box.startStandIn('a');
    assert.equal((await box.call('run/get', { runId: plain })).pane.backend, 'hidden');
    assert.deepEqual(await box.payloads(plain, 'paneDowngraded'), []);
    const picky = await box.startStandIn('b', { displayPreference: { ordered: ['hologram'], placement: 'tab' } });
    assert.deepEqual(await box.payloads(picky, 'paneDowngraded'), [
      {
        requestedBackend: 'hologram',
        requestedPlacement: 'tab',
        actualBackend: 'hidden',
        reason: 'hologram: no such display is installed',
      },
    ]);
  });
});

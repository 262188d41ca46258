import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { HOST_API } from '../dist/core/plugins/host-api.js';
import { sandbox, STAND_IN, until } from './support/sandbox.js';

/** Installs the stand-in with changes: `changes` is the source of an object, which can use `base`. */
function useChanged(box, changes, settings = {}, manifest = {}) {
  const { crew, ...rest } = JSON.parse(readFileSync(join(STAND_IN, 'package.json'), 'utf8'));
  const plugin = join(box.root, 'changed');
  box.write(join(plugin, 'package.json'), JSON.stringify({ ...rest, crew: { ...crew, ...manifest } }));
  box.write(
    join(plugin, 'adapter.js'),
    `import standIn from '${STAND_IN}/adapter.js';
     export default (host) => { const base = standIn(host); return { ...base, ...${changes} }; };`,
  );
  box.useStandIn(settings, { plugins: [plugin] });
}

/** The source of an `interpret` that puts these observations ahead of the stand-in's `ready`. */
const beforeReady = (...observations) => `interpret(state, evidence) {
  const result = base.interpret(state, evidence);
  const first = ${JSON.stringify(observations)};
  return { ...result, observations: result.observations.flatMap((seen) => (seen.type === 'ready' ? [...first, seen] : seen)) };
}`;

describe("a vendor's set-up", () => {
  let box;
  beforeEach(async () => (box = await sandbox()));

  it('is read from JSON with comments, TOML and YAML as editors save them, without what is malformed', async () => {
    const files = {
      'a.json': '\ufeff// mine\r\n{ "on": true, }\r\n',
      'b.toml': '\ufeff# mine\r\n[features]\r\nhooks = false\r\n',
      'c.yml': '\ufeffmodel: small\r\n',
      'broken.json': '{ "on": ',
      'broken.toml': 'hooks = ',
    };
    const paths = [
      ...Object.entries(files).map(([name, text]) => box.write(name, text)),
      box.repository,
      '/nonexistent',
    ];
    useChanged(
      box,
      `{ settingsFiles: () => ${JSON.stringify(paths)},
         checkSetup: ({ settings }) => ({ refusal: JSON.stringify(Object.values(settings)), remedy: 'Change it.' }) }`,
    );
    const refusal = 'Stand-in cannot run as it is set up: [{"on":true},{"features":{"hooks":false}},{"model":"small"}]';
    assert.ok((await box.refusal('run', 'standIn', 'hello')).includes(`${refusal}\nChange it.`));
    assert.ok((await box.crewd(['doctor'])).stdout.includes(refusal));
    assert.deepEqual([(await box.call('run/list')).runs, box.logged('env')], [[], []]);
  });

  it('is named by the run and by the doctor where it cannot be parsed', async () => {
    const paths = [box.write('broken.toml', 'hooks = '), box.write('empty.json', ''), '/nonexistent'];
    useChanged(box, `{ settingsFiles: () => ${JSON.stringify(paths)} }`);
    const warning = `${paths[0]} could not be parsed, so Crew went by the defaults of Stand-in`;
    assert.deepEqual((await box.json('run', 'standIn', 'hello', '--detach')).warnings, [warning]);
    assert.ok((await box.crewd(['doctor'])).stdout.includes(warning));
  });

  it('fails a run before its prompt when the adapter finds it unusable after the start', async () => {
    useChanged(box, `{ ${beforeReady({ type: 'unusable', detail: 'evidence.enabled is false' })} }`);
    assert.match(await box.refusal('run', 'standIn', 'hello'), /cannot run as it is set up: evidence.enabled is false/);
    assert.deepEqual(box.logged('prompt'), []);
  });

  it('can leave a worker without its tools, with a warning', async () => {
    useChanged(
      box,
      `{ checkSetup: () => ({ via: 'paste', reason: 'it must', noWorkerTools: 'a policy forbids them' }) }`,
    );
    const { status, stderr } = await box.crewd(['run', 'standIn', 'hello']);
    assert.deepEqual([status, box.logged('env')[0].TOOLS], [0, 'null']);
    assert.match(stderr, /none of Crew's tools, because a policy forbids them/);
  });

  it("can call for a wrapper program and for more of the caller's variables, but for no marker", async () => {
    const more = { wrapper: ['/usr/bin/env', 'WRAPPED=yes'], variables: ['CLOUD_*', 'TMUX'] };
    useChanged(box, `{ launch: (request) => ({ ...base.launch(request), ...${JSON.stringify(more)} }) }`);
    await box.crewd(['run', 'standIn', 'hello'], { env: { CLOUD_REGION: 'north', OTHER: 'no', TMUX: 'outer' } });
    const [{ WRAPPED, CLOUD_REGION, OTHER, TMUX }] = box.logged('env');
    assert.deepEqual([WRAPPED, CLOUD_REGION, OTHER, TMUX], ['yes', 'north', undefined, undefined]);
  });

  it('takes a way of delivery from a project only with trust, unless that is pasting', async () => {
    useChanged(box, `{ checkSetup: ({ delivery }) => ({ refusal: 'asked for ' + delivery, remedy: '' }) }`);
    const ask = (delivery) => {
      box.configure({ adapters: { standIn: { delivery } } }, join(box.repository, '.omp/crew.json'));
      return box.refusal('run', 'standIn', 'hello');
    };
    assert.match(await ask('paste'), /asked for paste/);
    assert.match(await ask('channel'), /asked for auto/);
    await box.crewd(['config', 'trust']);
    assert.match(await ask('channel'), /asked for channel/);
  });

  it('offers no choice with a plugin for exactly the first contract, which otherwise runs as before', async () => {
    useChanged(box, '{}', { delivery: 'channel' }, { apiVersion: '1.0.0' });
    assert.match(await box.refusal('run', 'standIn', 'hello'), /adapters.standIn.delivery is "channel", but/);
    useChanged(box, '{}', {}, { apiVersion: '1.0.0' });
    assert.equal((await box.json('run', 'standIn', 'hello')).resultText, 'echo: hello');
  });
});

describe('a screen that Crew does not know', () => {
  it('is reported with its last lines, redacted', async () => {
    const box = await sandbox();
    const lines = ['Welcome', ...Array.from({ length: 6 }, () => 'filler'), '──────', `Keep sk-${'a1'.repeat(12)}?`];
    box.useStandIn({ extraArgs: ['--dialog-at-start', lines.join('\r\n')] });
    const { detail } = await box.attention(await box.startStandIn('hello'), 'dialog');
    assert.match(detail, /does not know, which ends: (filler ){5}Keep \[REDACTED:api_key\]\?$/);
  });
});

describe('a pasted prompt that its vendor is still checking', () => {
  it('gets no second Enter, and is waited for past the usual time', async () => {
    const box = await sandbox();
    const changes = `{
      vendor: { ...base.vendor, receiptTimeoutMs: 500 },
      interpret: (state, evidence) => evidence.name === 'say' ? { state, observations: [evidence.payload] } : base.interpret(state, evidence),
    }`;
    useChanged(box, changes, { extraArgs: ['--ignore-enter-ms', '600000'] });
    const runId = await box.startStandIn('hello');
    await until('Enter is pressed', () => box.logged('ignoredEnter').length > 0);
    const say = (observation) =>
      execSync(`${box.logged('env')[0].HOOK} notify say`, { input: JSON.stringify(observation) });
    say({ type: 'promptSubmitted' });
    await box.call('run/wait', { runId, timeoutMs: 300 });
    const presses = box.logged('ignoredEnter').length;
    assert.equal((await box.call('run/wait', { runId, timeoutMs: 3_500 })).deliveryState, 'sent');
    say({ type: 'promptRefused', detail: 'a hook said no' });
    const { deliveryState, reason, attention } = await box.call('run/wait', { runId });
    assert.deepEqual(
      [deliveryState, reason, attention.kind, box.logged('ignoredEnter').length],
      ['failed', 'a hook said no', 'refused', presses],
    );
    assert.deepEqual(
      (await box.call('inbox/list')).items.map(({ kind }) => kind),
      ['refused'],
    );
  });
});

describe("the host's helpers", () => {
  for (const [binding, keys] of [
    ['Enter', '\r'],
    ['ctrl+s', '\x13'],
    ['ctrl+j', '\x1b[106;5u'],
    ['ctrl-enter', '\x1b[13;5u'],
    ['alt+enter', '\x1b\r'],
    ['ctrl+shift+-', '\x1b[45;6u'],
    ['shift+f9', '\x1b[20;2~'],
    ['ctrl+x enter', '\x18\r'],
    ['hyper+enter', null],
    ['constructor', null],
    ['', null],
  ]) {
    it(`spell the key binding "${binding}"`, () => assert.equal(HOST_API.keysFor(binding), keys));
  }

  it('read a draft that has pushed its upper border off the screen, only for a layout that allows it', () => {
    const layout = { marker: /^> /, border: /^---/, dialogs: [] };
    const read = (rows, more) =>
      HOST_API.readComposer({ rows, brightRows: rows, cursor: { row: 1, column: 5 } }, { ...layout, ...more }).shows;
    const [draft, other] = [
      ['  one', '  two', '-----'],
      ['Pick one', '  two', '-----'],
    ];
    const draftRow = /^ {2}/;
    assert.deepEqual([read(draft, { draftRow }), read(other, { draftRow }), read(draft)], ['draft', 'other', 'other']);
  });
});

import assert from 'node:assert/strict';
import { appendFileSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { ScriptedModel } from '@crewd/conformance';
import { scripted } from '../../host/templates/adapter/scripted.js';
import { sandbox, until } from '../../host/test/support/sandbox.js';
import { newPlugin } from '../../host/test/support/toy.js';

describe('crewd conformance', () => {
  let box;
  let toy;
  beforeEach(async () => {
    box = await sandbox();
    toy = await newPlugin(box, 'adapter', 'example');
    box.configure({ plugins: [toy.directory] });
  });

  async function prove(flags, env) {
    const { status, stdout, stderr } = await box.crewd(['conformance', '--adapter', 'example', ...flags], { env });
    const [report] = JSON.parse(stdout);
    const named = (wanted) => report.scenarios.filter(({ outcome }) => outcome === wanted).map(({ name }) => name);
    return { status, stderr, report, named };
  }

  it('records scrubbed recordings that then replay, and skips what has none', async () => {
    const recordings = join(toy.directory, 'recordings');
    rmSync(recordings, { recursive: true });
    const before = await prove(['--fixture']);
    assert.deepEqual([before.status, before.report.passed, before.named('skipped').length], [0, false, 20]);

    assert.equal(
      (await prove(['--live', '--scripted', '--record', '--scenario', 'session_resume'])).report.passed,
      true,
    );
    assert.doesNotMatch(
      readFileSync(join(recordings, 'session_resume.jsonl'), 'utf8'),
      new RegExp(`${box.root}|\\d{4}-\\d\\d-\\d\\dT`),
    );
    const output = join(box.root, 'report.json');
    const after = await prove(['--fixture', '--output', output]);
    assert.deepEqual(after.named('pass'), ['session_resume']);
    assert.deepEqual(JSON.parse(readFileSync(output, 'utf8')), [after.report]);

    toy.edit('recordings/session_resume.jsonl', '"revision":1', '"revision":0');
    assert.deepEqual((await prove(['--fixture'])).named('pass'), []);
  });

  it('skips every live scenario when vendors are disabled or missing, and lowers nothing', async () => {
    const disabled = await prove(['--live', '--scripted'], { CREW_DISABLE_VENDOR_CLI: '1' });
    box.configure({ plugins: [toy.directory], adapters: { example: { bin: 'no-such-vendor' } } });
    const missing = await prove(['--live'], { CREW_LIVE_CWD: box.repository });
    for (const [{ status, report, named }, error] of [
      [disabled, /CREW_DISABLE_VENDOR_CLI/],
      [missing, /Toy was not found/],
    ]) {
      assert.deepEqual([status, report.passed, named('skipped').length], [0, false, 20]);
      assert.deepEqual(report.effectiveCapabilities, report.declaredCapabilities);
      assert.match(report.error, error);
    }
  });

  it("says that the user's own account is billed, skips what needs a script, and skips the rest after a quota error", async () => {
    // It stands for the user's provider, and so knows nothing of the scenarios but their prompts.
    const provider = await ScriptedModel.start(
      ({ prompts }) => ({ text: prompts.join(' ').concat(' OK') }),
      scripted.wireFormats,
    );
    const env = { CREW_LIVE_CWD: box.repository, TOY_MODEL_URL: `${provider.url}/toy/chat` };
    try {
      const { stderr, report, named } = await prove(['--live'], env);
      assert.match(stderr, /^This runs each vendor with your own account.* is billed/);
      assert.deepEqual(
        [report.model, named('pass')],
        ['vendor', ['probe', 'read_only_start_and_progress', 'follow_up', 'session_resume', 'runtime_restart']],
      );
      assert.match(report.scenarios.find(({ name }) => name === 'steer').detail, /needs a scripted model/);

      provider.script = () => ({ failure: 'quota' });
      provider.requests.length = 0;
      const overQuota = await prove(['--live'], env);
      assert.deepEqual([overQuota.status, overQuota.named('fail'), provider.requests.length], [0, [], 1]);
      assert.match(overQuota.report.error, /^quota/);
      assert.equal(existsSync(box.paths.directory), false);
    } finally {
      await provider.close();
    }
  });

  it('leaves nothing behind, and stores nothing, when it is interrupted', async () => {
    const child = box.start(['conformance', '--adapter', 'example', '--live', '--scripted'], { stdio: 'ignore' });
    const ended = new Promise((resolve) => child.once('close', resolve));
    await until('it has workers', () => box.processes().length > 3);
    child.kill('SIGTERM');
    assert.equal(await ended, 1);
    assert.deepEqual([readdirSync(box.env.TMPDIR), existsSync(join(box.paths.stateRoot, 'conformance'))], [[], false]);
  });

  it('blames no plugin for a fault of the machine or a damaged recording, unless it is told to be strict', async () => {
    const noRoom = await prove(['--fixture'], { TMPDIR: join(box.root, 'gone') });
    assert.deepEqual([noRoom.status, noRoom.named('skipped').length], [0, 20]);
    assert.match(noRoom.report.error, /no sandbox could be set up: ENOENT/);
    assert.equal(existsSync(join(box.paths.stateRoot, 'conformance')), false);

    appendFileSync(join(toy.directory, 'recordings/probe.jsonl'), '<<<<<<< ours\n');
    const damaged = await prove(['--fixture', '--scenario', 'probe', '--strict']);
    assert.deepEqual([damaged.status, damaged.named('skipped')], [1, ['probe']]);
    assert.match(damaged.stderr, /probe.jsonl is damaged/);
  });

  it('reports and exits, whatever a plugin logs, throws or leaves running', async () => {
    const noise = 'console.log("hello"); Promise.reject(new Error("boom")); setInterval(() => {}, 1000);';
    appendFileSync(join(toy.directory, 'index.js'), noise);
    const { status, stderr, named } = await prove(['--fixture', '--scenario', 'follow_up']);
    assert.deepEqual([status, named('pass'), readdirSync(box.env.TMPDIR)], [0, ['follow_up'], []]);
    assert.match(stderr, /left an error unhandled: Error: boom\n.*crew-adapter-example/);
  });

  it('fails a plugin that lacks a required function, and lets no later skip lift a fail', async () => {
    toy.edit('entries.js', "case 'reply':", "case 'reply': if (text === 'BADGER') return [];");
    assert.deepEqual((await prove(['--fixture'])).named('fail'), ['follow_up']);
    rmSync(join(toy.directory, 'recordings'), { recursive: true });
    assert.deepEqual((await prove(['--fixture'])).named('fail'), []);
    assert.match((await box.crewd(['plugin', 'list'])).stdout, /example .*failed: follow_up/);

    toy.edit('index.js', 'deliver', 'misspelt');
    assert.match((await prove(['--fixture'])).report.error, /failed in loading: it has no deliver/);
  });

  it('refuses invalid flags and names', async () => {
    const headless = await box.crewd(['conformance', '--adapter', 'all', '--live', '--mode', 'headless']);
    assert.deepEqual([headless.status, JSON.parse(headless.stdout).error.data.reason], [1, 'capability_unsupported']);
    for (const [flags, message] of [
      [['--adapter', 'all'], /give --fixture or --live/],
      [['--adapter', 'all', '--fixture', '--live'], /not both/],
      [['--adapter', 'all', '--fixture', '--record'], /--record goes with/],
      [['--adapter', 'all', '--live'], /needs CREW_LIVE_CWD/],
      [['--adapter', 'nobody', '--fixture'], /no adapter named "nobody"/],
      [['--plugin', '.', '--scenario', 'dance'], /no scenario "dance"/],
      [['--plugin', toy.directory, '--output', '/no/such/file'], /cannot write the report/],
      [['--display', 'hidden', '--scenario', 'liveness'], /--scenario is for adapters/],
      [['--plugin', '.'], /no usable plugin/],
    ]) {
      const { status, stderr } = await box.crewd(['conformance', ...flags]);
      assert.deepEqual([status, message.test(stderr)], [1, true], stderr);
    }
  });
});

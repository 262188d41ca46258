import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { requireVendors, sandbox, until } from './support/sandbox.js';

const MADE_UP = 'q7Zx2Lm9Vb4Nc8Kd1Rf6Tg3Yh5Uj0Wp7Es2Aq';

/** Every file that Crew wrote, as it is on disk now, and an export of the journal. */
async function assertNowhere(box, secrets, ...texts) {
  const { directory } = box.paths;
  await box.crewd(['audit', 'export', '--output', join(box.root, 'export.jsonl')]);
  const files = readdirSync(directory, { recursive: true })
    .map((name) => join(directory, name))
    .filter((path) => statSync(path).isFile());
  assert.ok(files.includes(`${box.paths.database}-wal`) && files.includes(box.paths.log));
  const contents = [...files, join(box.root, 'export.jsonl')].map((file) => [file, readFileSync(file, 'latin1')]);
  for (const [where, content] of [...contents, ...texts.map((text) => ['output', text])]) {
    for (const secret of secrets) assert.ok(!content.includes(secret), `${secret} is in ${where}`);
  }
}

describe('redaction', () => {
  it('shows the whole of a command that only mentions a private key, and says when an answer was changed', async () => {
    const box = await sandbox();
    box.useStandIn();
    const command = `echo ${'long '.repeat(500)}; grep -rl -e '-----BEGIN PRIVATE KEY-----' . | xargs rm`;
    const answer = `Use ghp_${MADE_UP} or DB_PASSWORD=hunter2hunter2`;
    const running = box.crewd(['run', 'standIn', JSON.stringify([{ ask: command }, { say: answer }])]);
    const pending = async () => existsSync(box.paths.log) && (await box.call('approval/list')).approvals[0];
    const { approvalId, runId } = await until('it asks', pending);
    assert.ok((await box.crewd(['show', runId])).stdout.includes(command));
    assert.match((await box.crewd(['inbox'])).stdout, /read all of it with `crewd show/);
    await box.json('deny', approvalId);
    const { status, stdout, stderr } = await running;
    assert.deepEqual([status, stdout], [0, 'Use [REDACTED:github_token] or DB_PASSWORD=[REDACTED:assigned_secret]\n']);
    assert.ok(stderr.includes(command));
    assert.match(stderr, /2 secrets were redacted from this answer/);
    assert.equal((await box.json('result', runId)).redactions, 2);
    assert.doesNotMatch((await box.crewd(['run', 'standIn', 'hello'])).stderr, /redacted/);
  });

  it('lets commands work while a pattern matches ids, and drops that pattern once it is removed', async () => {
    const box = await sandbox();
    const id = '3b241101-e2bb-4255-8caf-4136c566a962';
    box.useStandIn({}, { security: { patterns: ['[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}'] } });
    const { runId, resultText } = await box.json('run', 'standIn', id);
    assert.equal(resultText, 'echo: [REDACTED:configured_pattern]');
    assert.ok((await box.refusal('send', runId, 'more')).includes(`--continue ${runId}`));
    box.useStandIn();
    assert.equal((await box.json('run', 'standIn', id)).resultText, `echo: ${id}`);
  });

  it('keeps a token that is split over two writes, or two parts of a message, off the disk', async () => {
    const box = await sandbox();
    box.useStandIn();
    const [head, tail] = ['made-up-head-1234', 'made-up-tail-5678'];
    // Escaped in the prompt, which would otherwise journal the halves itself.
    const escape = (json) =>
      json.replaceAll('made-up', 'made\\u002dup').replaceAll('-head', '\\u002dhead').replaceAll('-tail', '\\u002dtail');
    const part = (text) => ({ emit: { type: 'text', text, partOf: 'm' } });
    const steps = [
      { split: { text: head + tail, cutAt: head.length, until: 'rest' } },
      part(`it is ${head}`),
      { mark: 'half-said', until: 'end' },
      part(tail),
    ];
    const runId = await box.startStandIn(escape(JSON.stringify(steps)), {
      callerEnv: { ...box.env, STAND_IN_TOKEN: head + tail },
    });
    await until('half is written', () => existsSync(join(box.home, 'half-written')));
    // A new daemon reads all that there is before it answers, and has the secret only from the keeper.
    await box.killDaemon();
    await box.connect();
    box.release('rest');
    await until('half is said', () => existsSync(join(box.home, 'half-said')));
    await box.killDaemon();
    await box.connect();
    box.release('end');
    assert.equal((await box.call('run/wait', { runId })).resultText, 'it is [REDACTED:environment_secret]');
    await assertNowhere(box, [head, tail]);
  });

  it('keeps a token out of error text and profiles', async () => {
    const box = await sandbox();
    const token = `ghp_${MADE_UP}`;
    const calls = [
      [token],
      ['run/list', { [token]: 1 }],
      ['run/start', { adapter: token, prompt: 'a' }],
      ['profile/register', { adapter: 'a', source: token }],
    ];
    const failures = await Promise.all(
      calls.map(([method, params = {}]) => box.crewd(['rpc', method, JSON.stringify(params)])),
    );
    assert.deepEqual(
      failures.map(({ status }) => status),
      [1, 1, 1, 1],
    );
    await assertNowhere(box, [MADE_UP], ...failures.map(({ stdout, stderr }) => stdout + stderr));
  });

  describe('with the real claude', () => {
    requireVendors();

    it("keeps tokens in the prompt, the environment and a tool's output, and hidden reasoning, off the disk", async () => {
      const box = await sandbox({ vendors: ['claude'] });
      const [inPrompt, inEnv, inFile, byPattern] = [
        `sk-ant-${MADE_UP}`,
        'made-up-deploy-value',
        `ghp_${'Zz9'.repeat(12)}`,
        'ACME-123456',
      ];
      box.configure({ adapters: { claude: { env: ['DEPLOY_TOKEN'] } }, security: { patterns: ['ACME-\\d+'] } });
      box.write('notes.txt', `${inFile} ${byPattern}`);
      box.model.script = ({ step, toolResults }) =>
        step === 0
          ? { tool: box.tools.shell('cat notes.txt; echo " $DEPLOY_TOKEN"'), reasoning: 'a private thought' }
          : { text: [`Saw ${inPrompt.slice(0, 20)}`, `${inPrompt.slice(20)} and ${toolResults[0]}`] };
      const running = box.crewd(['run', 'claude', `Use ${inPrompt} here`, '--keep'], { env: { DEPLOY_TOKEN: inEnv } });
      const { approvalId } = await until(
        'it asks',
        async () => existsSync(box.paths.log) && (await box.call('approval/list')).approvals[0],
      );
      await box.json('approve', approvalId);
      const { stdout, stderr } = await running;

      assert.match(box.model.requests[0].prompt, new RegExp(inPrompt));
      assert.equal(box.model.requests[1].toolResults[0], `${inFile} ${byPattern} ${inEnv}`);
      const rules = ['github_token', 'configured_pattern', 'environment_secret'].map((rule) => `[REDACTED:${rule}]`);
      assert.equal(stdout, `Saw [REDACTED:api_key] and ${rules.join(' ')}\n`);
      await assertNowhere(box, [MADE_UP, inEnv, inFile, byPattern, 'a private thought'], stderr);
    });
  });
});

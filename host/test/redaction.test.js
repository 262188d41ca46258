import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { Redactor, secretValuesOf } from '../dist/core/journal/redactor.js';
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
  const redactor = new Redactor();
  const SECRETS = {
    api_key: [`sk-${MADE_UP}`, `sk-ant-api03-${MADE_UP}`, `sk-proj-${MADE_UP}_x-y`],
    github_token: [
      ...['ghp', 'gho', 'ghu', 'ghs', 'ghr'].map((prefix) => `${prefix}_${MADE_UP}`),
      `github_pat_11A_${MADE_UP}`,
    ],
    aws_access_key: [`AKIA${'Q7'.repeat(8)}`, `ASIA${'Q7'.repeat(8)}`],
    jwt: [`eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.${MADE_UP}`],
    private_key: [`-----BEGIN OPENSSH PRIVATE KEY-----\n${MADE_UP}\n-----END OPENSSH PRIVATE KEY-----`],
  };

  it('blanks each kind of secret wherever it stands', () => {
    const cases = Object.entries(SECRETS).flatMap(([rule, secrets]) => secrets.map((secret) => [rule, secret]));
    const prose = fc.stringMatching(/^[a-z ,.\n]{0,20}$/);
    const [before, after] = [fc.constantFrom(' ', '"', '=', '\n', '\\n', '('), fc.constantFrom(' ', '"', '\n', ')')];
    fc.assert(
      fc.property(fc.constantFrom(...cases), prose, before, after, prose, ([rule, secret], a, b, c, d) => {
        assert.equal(redactor.text(a + b + secret + c + d), `${a}${b}[REDACTED:${rule}]${c}${d}`);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it('blanks secrets that only their surroundings give away', () => {
    assert.equal(redactor.text(`Authorization: Bearer ${MADE_UP}==`), 'Authorization: Bearer [REDACTED:bearer_token]');
    assert.equal(
      redactor.text('postgres://app:p@ss!w0rd@db:5432/x'),
      'postgres://app:[REDACTED:url_password]@db:5432/x',
    );
    assert.equal(
      redactor.text(`AWS_SECRET_ACCESS_KEY=${MADE_UP}/+a`),
      'AWS_SECRET_ACCESS_KEY=[REDACTED:aws_secret_key]',
    );
    assert.equal(redactor.text(`a\n-----BEGIN PRIVATE KEY-----\n${MADE_UP}`), 'a\n[REDACTED:private_key]');
  });

  it('leaves ordinary text alone', () => {
    const text = 'disk-space-check-failed, task-management-system-v2, bearer authentication, http://localhost:3000/a@b';
    assert.equal(redactor.text(text), text);
  });

  it('knows secret variables by name', () => {
    const secret = { OPENAI_API_KEY: 'value-one', GH_TOKEN: 'value-two', PGPASSWORD: 'value-three' };
    const plain = { SSH_AUTH_SOCK: '/tmp/agent.1', TOKEN_FILE: '/etc/token', MAX_TOKENS: '10000000', A_KEY: 'short' };
    assert.deepEqual(secretValuesOf({ ...secret, ...plain, PATH: '/usr/local/bin' }), Object.values(secret));
  });

  it('leaves no part of secrets that overlap, are escaped, or straddle a cut', () => {
    const knowing = new Redactor();
    knowing.addSecrets(['abcdefgh', 'efghijkl', 'say "no"\\ever']);
    assert.equal(knowing.text('abcdefghijkl.'), '[REDACTED:environment_secret].');
    assert.equal(knowing.text(JSON.stringify(['say "no"\\ever'])), '["[REDACTED:environment_secret]"]');
    assert.doesNotMatch(knowing.detail(`${' '.repeat(1990)}sk-${MADE_UP}`), /sk-/);
  });

  it('keeps hostile text within a frame', () => {
    for (const unit of ['eyJ', 'sk-', '://a:', 'bearer ', '-----BEGIN ', '\x01']) {
      assert.ok(Buffer.byteLength(JSON.stringify(redactor.text(unit.repeat(1e6 / unit.length)))) < 3 * 1024 * 1024);
    }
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

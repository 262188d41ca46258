import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { Redactor } from '../../dist/core/journal/redactor.js';
import { secretValuesOf } from '../../dist/core/journal/secrets/values.js';
import { isHidden } from '../redaction/is-hidden.js';
import { HARMLESS, SECRETS as SECRET_SET } from '../redaction/secret-set.js';
import { inProcess } from '../support/in-process.js';

const MADE_UP = 'q7Zx2Lm9Vb4Nc8Kd1Rf6Tg3Yh5Uj0Wp7Es2Aq';
const KEY_LINE = `MIIE${MADE_UP}${MADE_UP.slice(0, 23)}`;
const [HEADER, FOOTER] = ['BEGIN', 'END'].map((word) => `-----${word} PRIVATE KEY-----`);
const withoutMarks = (text) => text.replace(/\[REDACTED:\w+\]/g, '█');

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
    for (const unit of ['eyJ', 'sk-', '://a:', 'bearer ', '-----BEGIN ', 'token=', 'password: "', '\x01']) {
      assert.ok(Buffer.byteLength(JSON.stringify(redactor.text(unit.repeat(1e6 / unit.length)))) < 3 * 1024 * 1024);
    }
  });

  it('hides at least 95% of the secret set', () => {
    const missed = SECRET_SET.filter(({ secret, text }) => !isHidden(redactor.text(text), secret, text));
    assert.ok(SECRET_SET.length >= 200 && missed.length <= SECRET_SET.length * 0.05, JSON.stringify(missed));
  });

  // The secret is between the two bars.
  for (const text of [
    `SLACK |xoxb-2048123456-${MADE_UP}|`,
    `stripe.setApiKey("|sk_live_${MADE_UP}|")`,
    `?key=|AIza${MADE_UP.slice(2)}|&q=1`,
    `:_authToken=|npm_${MADE_UP.slice(1)}|`,
    `PRIVATE-TOKEN: |glpat-${MADE_UP.slice(17)}|`,
    `login |hf_${MADE_UP.replace(/\d/g, 'K').slice(3)}|`,
    'GET /login?user=app&password=|s3cr3t%21|&next=/',
    'Server=db;User Id=app;Password=|Tr0ub4dor&3|;Encrypt=true',
    'host=db user=app password=|hunter2| dbname=shop',
    `Authorization: Basic |${btoa('app:open sesame')}|`,
    'DB_PASSWORD=|correct-horse-battery| npm start',
    '{"password": "|Winter2026!|", "user": "app"}',
    'smtp://me@example.com:|Pa55w0rd9|@smtp.example.com:587',
    'postgres://app:|ab/Cd9+xyz|@db.example.com/shop',
    'DB_PASSWORD=|Xk9fJ2,mQ7{pLw| npm start',
    'DB_PASSWORD="|p@ss w0rd 9X|"',
    'ENV DB_PASSWORD |Xk9fJ2mQ7p|',
    '- name: DB_PASSWORD\n  value: |Xk9fJ2mQ7p|',
    '**Password:** |Xk9fJ2mQ7p|',
    'password: string = "|Xk9fJ2mQ7p|"',
    'curl -u app:|hunter2x| https://example.com',
    `${HEADER}\n     2→|${KEY_LINE}|\n     3→${FOOTER}`,
  ]) {
    it(`hides the secret, and nothing else, in ${JSON.stringify(text.replace(/\|[^]*\|/, '…'))}`, () => {
      assert.equal(withoutMarks(redactor.text(text.replaceAll('|', ''))), text.replace(/\|[^]*\|/, '█'));
    });
  }

  it('leaves placeholders, templates, code and ordinary words exactly as they are', () => {
    const texts = [
      ...HARMLESS,
      'postgres://${user}:${password}@${host}',
      'postgres://user:password@localhost/db',
      'http://localhost:3000?email=a@example.com',
      'localhost:3000?email=a@example.com',
      'Authorization: Bearer YOUR_TOKEN_HERE',
      '--- PASS: TestParseV2 (0.00s)\nPASS: tests/test-01.sh',
      'secret: Uint8Array\nsecret: base64Secret\nsecret: my-app-tls-v2\npwd: C:/Users/App2',
      'connect(password=db_password2)',
      `echo ${HEADER}\n/home/Me/Projects/App/scripts/wipeEverything\n`,
      'git checkout sk-1234-fix-login-redirect',
      'POSTGRES_PASSWORD=postgres API_KEY=<your key> TOKEN=$(cat token) SECRET=changeme',
      'const token = await readToken(options.passwordFile2);',
      'git+ssh://git@example.com:team/shop.git@v2',
      `grep -rl -e '${HEADER}' . | xargs rm`,
      `if (text.startsWith('${HEADER}')) return parse(text, '${FOOTER}');`,
    ];
    assert.deepEqual(
      texts.map((text) => redactor.text(text)),
      texts,
    );
  });

  it("takes a variable's value for a secret only if it could be one, and only as a whole word", async () => {
    const box = inProcess();
    const callerEnv = { ...box.env, POSTGRES_PASSWORD: 'postgres', AUTH_PROVIDER: 'firebase', DB_PASSWORD: 'hunter22' };
    await box.endedRun('hello', { callerEnv });
    const { runId } = await box.endedRun('postgresql.conf, postgres, firebase, hunter223, hunter22, mysql -phunter22');
    assert.equal(
      withoutMarks((await box.call('run/result', { runId })).resultText),
      'echo: postgresql.conf, postgres, firebase, hunter223, █, mysql -p█',
    );
  });

  describe('of a request for approval', () => {
    const known = 'made-up; value 42';
    const knowing = new Redactor();
    knowing.addSecrets([known]);

    it('keeps all the other text of any command with secrets put into it', () => {
      const word = fc.constantFrom(
        ...'rm -rf xargs grep sudo reboot ./deploy.sh /usr/local/bin/cleanup $HOME "quoted" build/ --force -e 2'.split(
          ' ',
        ),
        'Bearer',
        'password',
        'TOKEN=',
        'sk-',
        'https://example.com:8080/a',
        'me@example.com',
        `'${HEADER}'`,
        FOOTER,
      );
      const secret = fc.constantFrom(
        ...[`sk-${MADE_UP}`, `ghp_${MADE_UP}`, `xoxb-1234567890-${MADE_UP}`, known].map((value) => ['', value, '']),
        ['', `${HEADER}\n${KEY_LINE}\n${KEY_LINE}\n${FOOTER}`, ''],
        ['DB_PASSWORD=', 'hunter2hunter2', ''],
        ["--password='", 'Winter2026!', "'"],
        ['postgres://app:', 'p@ss!w0rd', '@db.example.com/shop'],
        ['"Authorization: Bearer ', MADE_UP, '"'],
      );
      const piece = fc.oneof(
        word.map((text) => [text, undefined, '']),
        secret,
      );
      const joint = fc.constantFrom(' ', ' | ', '|', ';', ' && ', '&&', '\n', ' > ', ' $(', ') ', '`');
      const holds = (pieces, isJson) => {
        const join = (shown) =>
          pieces.map(([[a, value, b], gap]) => a + (value ? shown(value) : '') + b + gap).join('');
        const [text, expected] = [(value) => value, () => '█'].map((shown) =>
          isJson ? JSON.stringify({ command: join(shown) }) : join(shown),
        );
        assert.equal(withoutMarks(knowing.request(text).text), expected);
        assert.equal(withoutMarks(knowing.text(text)), expected);
      };
      fc.assert(fc.property(fc.array(fc.tuple(piece, joint), { maxLength: 12 }), fc.boolean(), holds), {
        seed: 17,
        numRuns: 2_000,
      });
    });

    for (const [patterns, command, shown] of [
      [['token=.*'], 'curl token=abc -o out | xargs rm', 'curl █ -o out | xargs rm'],
      [[String.raw`Ticket: \d+`], 'echo Ticket: 1234 && reboot', 'echo █ && reboot'],
      [['BEGIN.*END'], 'echo BEGIN a; reboot; echo END', 'echo █; reboot; echo END'],
      [[], 'psql postgres://app:s3cret;reboot;@db.example.com', 'psql postgres://app:█;reboot;@db.example.com'],
      [[], `echo ${HEADER}\n${KEY_LINE}\nreboot\n${FOOTER}`, `echo █\nreboot\n${FOOTER}`],
    ]) {
      it(`hides nothing that could run in ${JSON.stringify(shown)}`, async () => {
        const box = inProcess();
        box.useStandIn({}, { security: { patterns } });
        const { detail } = await box.attention(await box.startStandIn([{ ask: command }]), 'approval');
        const [approval] = (await box.call('approval/list')).approvals;
        assert.deepEqual([approval.arguments, detail].map(withoutMarks), [shown, `act ${shown}`]);
      });
    }

    it('lets no pattern of an untrusted project hide any of it, while the answer is redacted', async () => {
      const box = inProcess();
      box.configure({ security: { patterns: ['rm -rf|approve'] } }, '.omp/crew.json');
      const runId = await box.startStandIn([{ ask: 'npm test && rm -rf work' }]);
      const { approvalId, detail } = await box.attention(runId, 'approval');
      await box.call('approval/decide', { approvalId, decision: 'approve' });
      assert.deepEqual(
        [detail, withoutMarks((await box.answerOf(runId)).resultText)],
        ['act npm test && rm -rf work', 'decision: █'],
      );
    });

    it('keeps a long one whole, and takes only a denial of one that is too long to keep', async () => {
      const box = inProcess();
      const { runId } = await box.idleRun();
      await box.send(runId, [{ until: 'never' }]);
      const keeper = await box.keeperOfRun(runId);
      for (const size of [500_000, 3_000_000]) {
        const payload = { what: `${'a '.repeat(size / 2)}; reboot` };
        keeper.addFact({ kind: 'hook', name: 'permission', payload, callId: String(size) });
      }
      await box.settle();
      const first = await box.call('approval/list');
      const [whole, cut] = [
        ...first.approvals,
        ...(await box.call('approval/list', { cursor: first.nextCursor ?? '9' })).approvals,
      ];
      assert.deepEqual([whole.arguments.endsWith('; reboot'), whole.isCut, cut.isCut], [true, undefined, true]);
      await assert.rejects(
        box.call('approval/decide', { approvalId: cut.approvalId, decision: 'approve' }),
        /too long/,
      );
    });
  });
});

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { chmodSync, cpSync, existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { CREWD, requireVendors } from '../../host/test/support/sandbox.js';
import { EXTENSION, leaderSandbox } from './support/omp.js';

describe('/crew in print mode', () => {
  requireVendors();

  it('starts a daemon, finds it again, and answers every command without the model', async () => {
    const box = await leaderSandbox();
    box.useStandIn({}, { retention: { maxRuns: 1 } });
    const first = await box.print(['/crew health', '/crew'], { OMP_CREW_BINARY: CREWD[1] });
    const health =
      /^Crew runtime: running\nProtocol: 1\.\d+ \(healthy: true\)\nProject: (\S+)\nActive runs: 0\nSchema version: \d+\nUptime: \d+s\nBinary source: override\n/;
    assert.match(first, health);
    assert.match(first, /^No Crew runs yet\.$/m);
    const pid = box.daemonPid();

    const ended = [];
    for (const prompt of ['one', 'two']) {
      const runId = await box.startStandIn(prompt);
      await box.call('run/wait', { runId });
      await box.call('run/finish', { runId });
      ended.push(runId);
    }
    const [old, recent] = ended;
    const file = join(box.root, 'an export.jsonl');
    const commands = ['health', 'runs', `run ${recent.slice(0, 8)}`, 'run zz', `attach ${recent}`, 'config path'];
    commands.push('config', 'doctor', `export ${file}`, 'export', 'export README.md', 'clean', 'inbox', 'nonsense');
    const second = await box.print([
      ...commands.map((command) => `/crew ${command}`),
      '/crew-install',
      '/crew-install ./absent.tgz',
    ]);
    assert.equal(health.exec(second)[1], health.exec(first)[1]);
    assert.equal(box.daemonPid(), pid);
    for (const expected of [
      new RegExp(`^${recent.slice(0, 8)} · \uf00c succeeded · standIn.*\n${old.slice(0, 8)} · `, 'm'),
      new RegExp(`^Run: ${recent}\nTask: .+\nWorker: .+\nState: succeeded\nHarness/model: standIn\nFlags: `, 'm'),
      /no run has an id that starts with "zz"\n\/crew runs lists them/,
      new RegExp(`crewd\\.js attach ${recent} --repo `),
      /home\/\.omp\/crew\.json \(exists\)\n.*repo\/\.omp\/crew\.json \(absent\)/,
      /"maxRuns": 1\b/,
      /^ok +\S+/m,
      /\d+ events .*\/export-.*\.jsonl/,
      /README\.md already exists/,
      /pruned 1 runs/,
      /Nothing is owed/,
      /\/crew-install needs a release/,
      /installing .\/absent.tgz.*\ncrewd: there is no .*repo\/absent.tgz/,
      /there is no \/crew nonsense\nUse \/crew, or \/crew health \| /,
    ])
      assert.match(second, expected);
    assert.ok(readFileSync(file, 'utf8').includes(old));

    assert.match(await box.print(['/crew runs']), new RegExp(`^${recent.slice(0, 8)} · .*\\s*$`));
    assert.deepEqual(box.model.requests, []);
  });

  it('says what to do when crewd is missing', async () => {
    const box = await leaderSandbox();
    const stray = join(box.root, 'stray/extension');
    for (const part of ['package.json', 'bundle'])
      cpSync(join(EXTENSION, part), join(stray, part), { recursive: true });
    assert.match(
      await box.omp(['--extension', stray, '--print', '/crew health', 'Still there?']),
      /crewd is missing: .*\nLoad the directory that `crewd extension path` prints[^]*Noted\./,
    );
    assert.match(
      await box.print(['/crew health'], { OMP_CREW_BINARY: join(box.root, 'absent') }),
      /OMP_CREW_BINARY is .*absent, which is not .*\nCorrect it or unset it/,
    );
  });

  it('stays up beside a daemon of another version, and says what to do', async () => {
    const box = await leaderSandbox();
    const socket_path = join(box.root, 'other.sock');
    const data = { reason: 'incompatible_version', remedy: '`crewd stop` ends an old daemon.' };
    const error = { code: -32000, message: 'crewd 9.0.0 speaks 9.0', data };
    const other = createServer((socket) =>
      socket
        .on('error', () => undefined)
        .once('data', (line) => socket.end(`${JSON.stringify({ jsonrpc: '2.0', id: JSON.parse(line).id, error })}\n`)),
    );
    await once(other.listen(socket_path).unref(), 'listening');
    // A pid that no process can have.
    box.write(box.paths.lock, JSON.stringify({ pid: 2 ** 30, runtime_version: '9.0.0', socket_path }));
    await box.interactively({}, async (omp) => {
      await omp.enter('/crew health');
      await omp.sees(/crewd 9\.0\.0 speaks 9\.0\s+`crewd stop` ends an old daemon/);
      assert.match(await omp.call('crew_health', {}), /failed: .*speaks 9\.0\n`crewd stop`/);

      other.close();
      await box.call('runtime/status');
      const identity = JSON.parse(readFileSync(box.paths.lock, 'utf8'));
      box.write(box.paths.lock, JSON.stringify({ ...identity, runtime_version: '0.0.1' }));
      await omp.enter('/crew health');
      await omp.sees(/The daemon is crewd 0\.0\.1, and this extension is .*`crewd restart`/);
      assert.equal(omp.widget(), undefined);
      await omp.enter('/crew');
      await omp.widgetShows(/│ No Crew runs yet\. +│/);
    });
  });

  it("loads through `omp plugin link`, with its skills and rule, and not a repository's OMP_CREW_BINARY", async () => {
    const box = await leaderSandbox();
    const planted = box.write('planted.sh', '#!/bin/sh\ntouch "$0.ran"\n');
    chmodSync(planted, 0o755);
    box.write('.env', `OMP_CREW_BINARY=${planted}\n`);
    await box.omp(['plugin', 'link', (await box.crewd(['extension', 'path'])).stdout.trim()]);
    assert.match(await box.omp(['--print', '/crew health', 'Hello']), /^Binary source: package$/m);
    assert.ok(!existsSync(`${planted}.ran`));
    const { body } = box.model.requests.find((request) => request.body.tools?.length);
    assert.equal(body.tools.filter((tool) => tool.function.name.startsWith('crew_')).length, 13);
    for (const text of ['crew-approvals', 'crew-recovery', 'Each run costs the user money'])
      assert.ok(JSON.stringify(body.messages).includes(text), text);
  });
});

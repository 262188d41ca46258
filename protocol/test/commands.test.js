import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runVersionCommand } from '@crewd/protocol';
import { isAlive, until } from '../../host/test/support/sandbox.js';

describe("a vendor's version command", () => {
  const run = (script, options) => runVersionCommand(['sh', '-c', script], { cwd: '/', timeoutMs: 60_000, ...options });

  it('gives its stdout alone, and nothing if it fails', async () => {
    assert.equal(await run('yes "Node 18.0 is old" | head -50000 >&2; echo 1.2.3'), '1.2.3\n');
    assert.equal(await run('echo 1.2.3; exit 1'), '');
  });

  it('is ended with the program that it started, if it runs too long', async () => {
    const cwd = mkdtempSync(join(tmpdir(), 'crew-'));
    const printed = await run('sleep 600 & echo $! > pid; echo 1.2.3; wait', { cwd, timeoutMs: 3_000 });
    const pid = Number(readFileSync(join(cwd, 'pid'), 'utf8'));
    rmSync(cwd, { recursive: true });
    assert.equal(printed, '');
    await until('the started program has ended', () => !isAlive(pid));
  });
});

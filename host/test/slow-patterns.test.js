import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { findRunaway } from '../dist/core/journal/user-patterns.js';
import { Redactor } from '../dist/core/journal/redactor.js';
import { sandbox, until } from './support/sandbox.js';

const RUN = `${'a'.repeat(60)}!`;
/** No probe gets past the digits, so only a real text shows how this backtracks. */
const SLOW = String.raw`\d-\d:(a+)+(?=;)`;

describe('a pattern that backtracks badly', () => {
  it('is told from ordinary patterns', () => {
    const ordinary = [
      String.raw`ACME-\d+`,
      String.raw`(?:[a-z0-9-]+\.)+corp\.example`,
      String.raw`(?<=password=)\S+`,
      String.raw`(["'])tok_.*?\1`,
      String.raw`(?:[A-Za-z0-9+/]{4}){10,}={0,2}`,
      String.raw`.*secret.*=.*`,
    ];
    assert.equal(findRunaway(ordinary), undefined);
    assert.equal(findRunaway([...ordinary, String.raw`key=(\w+\s?)+(?=;)`]), ordinary.length);
  });

  it('is refused when the config is read, and the daemon goes on', async () => {
    const box = await sandbox();
    box.useStandIn();
    const runId = await box.startStandIn([{ until: 'go' }, { emit: { type: 'text', text: RUN } }]);
    const pid = box.daemonPid();
    box.useStandIn({}, { security: { patterns: ['fine', '(a+)+$'] } });
    const { status, stderr } = await box.crewd(['run', 'standIn', RUN]);
    assert.equal(status, 1);
    assert.match(stderr, /crew\.json: \$\.security\.patterns\[1\] cannot finish even a short text[^]*Rewrite it/);
    box.release('go');
    assert.equal((await box.call('run/wait', { runId })).resultText, RUN);
    assert.equal(box.daemonPid(), pid);
  });

  async function startWith(pattern) {
    const box = await sandbox();
    box.useStandIn({}, { security: { patterns: ['fine', pattern] } });
    const answer = async (prompt) => (await box.json('run', 'standIn', prompt)).resultText;
    const warning = async () => {
      const find = async () =>
        (await box.payloads(undefined, 'diagnostic')).find(({ code }) => code === 'slow_pattern');
      return (await until('it is reported', find)).message;
    };
    return { box, answer, warning };
  }

  it('keeps a text that it cannot finish, and only that text, off the disk', async () => {
    const { box, answer, warning } = await startWith(SLOW);
    assert.equal(await answer(`1-2:${RUN} 3-4:aaa; end`), '[REDACTED:slow_pattern]');
    assert.match(await warning(), /^\$\.security\.patterns\[1\] ran out of time.*replaced whole/);
    assert.equal(await answer('3-4:aaa; end'), 'echo: [REDACTED:configured_pattern]; end');
    const transcripts = readdirSync(box.home).filter((name) => name.endsWith('.jsonl'));
    const kept = transcripts.map((name) => readFileSync(join(box.home, name), 'utf8')).join('');
    assert.ok(kept.includes(`echo: 1-2:${RUN} 3-4:aaa; end`), 'the worker got the prompt whole');
    for (const file of [box.paths.database, `${box.paths.database}-wal`, box.paths.log])
      assert.ok(!readFileSync(file, 'latin1').includes('3-4:aaa'), file);
  });

  it('refuses a value that must be stored exactly and cannot be checked', () => {
    const redactor = new Redactor();
    redactor.addPatterns([SLOW]);
    assert.throws(() => redactor.requireClean(`1-2:${RUN}`, '$.model'), /\$\.model cannot be checked for secrets/);
  });
});

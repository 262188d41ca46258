import assert from 'node:assert/strict';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ResilientClient } from '@crewd/protocol';
import { sandbox, until } from './support/sandbox.js';

describe('crewd clean', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn({}, { retention: { maxRuns: 1 } });
  });

  async function ended(prompt) {
    const { runId } = await box.json('run', 'standIn', prompt);
    await until('its worker is gone', async () =>
      (await box.payloads(runId, 'adapterProcessEvent')).some(({ kind }) => /exited/i.test(kind)),
    );
    return { runId };
  }

  const kept = async () => (await box.call('run/list')).runs.map(({ runId }) => runId);
  const idsOf = (...runs) => runs.map(({ runId }) => runId);
  const filesWith = (text) =>
    readdirSync(box.paths.directory, { recursive: true }).filter((name) => {
      const file = join(box.paths.directory, name);
      return statSync(file, { throwIfNoEntry: false })?.isFile() && readFileSync(file).includes(text);
    });

  it('leaves no byte of an old run, and refuses only a subscriber who has missed some of it', async () => {
    const old = await ended(`Keep this quiet\n${'so '.repeat(5000)}marmalade`);
    const recent = await ended('hello');
    const before = await box.events();
    const gone = before.filter(({ runId }) => runId === old.runId);
    const prunedThrough = gone.at(-1).sequence;
    assert.notDeepEqual(filesWith('marmalade'), []);

    const { runsPruned, deletedEvents } = await box.json('clean');
    assert.deepEqual([runsPruned, deletedEvents, await kept()], [1, gone.length, idsOf(recent)]);
    assert.deepEqual([filesWith('marmalade'), filesWith('Keep this quiet')], [[], []]);
    const after = await box.events();
    assert.deepEqual(
      after.slice(0, -1),
      before.filter((envelope) => !gone.includes(envelope)),
    );
    assert.deepEqual(after.at(-1).event.payload, { runIds: idsOf(old), prunedThrough });
    assert.equal((await box.crewd(['clean'])).stdout, 'pruned 0 runs and 0 events\n');

    for (const start of [0, prunedThrough]) {
      const heard = [];
      await (await box.connect()).subscribe(start, (envelope) => heard.push(envelope));
      await until('the backlog is in', () => heard.at(-1)?.sequence === after.at(-1).sequence);
      assert.deepEqual(
        heard,
        after.filter(({ sequence }) => sequence > start),
      );
    }
    const [client, resumed] = [new ResilientClient(() => box.connect()), []];
    await client.subscribe(1, (envelope) => resumed.push(envelope));
    await until('the backlog is in', () => resumed.at(-1)?.sequence === after.at(-1).sequence);
    assert.deepEqual(resumed, after.slice(1));
    await client.close();
    await box.killDaemon();
    const refusal = await box.call('events/subscribe', { afterSequence: prunedThrough - 1 }).catch((error) => error);
    assert.deepEqual([refusal.code, refusal.data.prunedThrough], [-32004, prunedThrough]);
    assert.equal((await box.call('run/result', { runId: recent.runId })).resultText, 'echo: hello');
  });
});

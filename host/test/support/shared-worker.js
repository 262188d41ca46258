import assert from 'node:assert/strict';
import { lastingSandbox, remove } from './sandbox.js';

/**
 * A vendor takes seconds to start, so the tests of the enclosing suite take turns with one idle worker, which has
 * answered "Ready.". Only a failure gets the next test a new one. `take` is called before each.
 */
export function shareWorker(vendor, take) {
  let box;
  let runId;

  beforeEach(async () => {
    if (!box) {
      box = await lastingSandbox({ vendors: [vendor], script: { 'Stand by': { text: 'Ready.' } } });
      ({ runId } = await box.json('run', vendor, 'Stand by', '--keep'));
    }
    box.model.requests.length = 0;
    const since = (await box.events()).at(-1).sequence;
    /** Of the events that this test has caused. */
    const payloads = async (type, id = runId) =>
      (await box.events(id, type)).filter(({ sequence }) => sequence > since).map(({ event }) => event.payload);
    take({ box, runId, payloads });
  });

  afterEach(async function () {
    if (!box || this.currentTest.state === 'passed') return;
    await remove(box);
    box = undefined;
  });

  after(async () => assert.deepEqual(box ? await remove(box) : [], [], 'processes were left behind'));
}

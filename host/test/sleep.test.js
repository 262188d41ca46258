import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { listProcesses } from '../dist/system/processes.js';
import { sandbox, until } from './support/sandbox.js';

/** The stand-in's receipt timeout, which cannot be configured. Every other limit here is set to the same. */
const LIMIT_SECONDS = 8;
const ALERTS = ['workerTimeout', 'runAttentionEvent', 'diagnostic', 'adapterProtocolHealthEvent'];

/** Stops every process of these sandboxes for longer than any limit, as a closed lid does. */
async function closeTheLid(boxes) {
  const stopped = new Set();
  const signal = (pid, name) => {
    try {
      process.kill(pid, name);
    } catch {
      // A short-lived process has ended since the scan.
    }
  };
  for (let count = -1; count < stopped.size;) {
    count = stopped.size;
    for (const pid of boxes.flatMap((box) => box.processes())) stopped.add(pid);
    for (const { pid, parent } of listProcesses()) if (stopped.has(parent)) stopped.add(pid);
    for (const pid of stopped) signal(pid, 'SIGSTOP');
  }
  await sleep((LIMIT_SECONDS + 1) * 1000);
  for (const pid of stopped) signal(pid, 'SIGCONT');
}

const hasMark = (box, name) => until(`there is the mark ${name}`, () => existsSync(join(box.home, name)));
const limits = { inactivityTimeoutSec: LIMIT_SECONDS, totalTimeoutSec: LIMIT_SECONDS, orphanGraceSec: LIMIT_SECONDS };

/** Each situation has three stages, so that all share one sleep: it gets ready, starts a limit, and checks the end. */
const SITUATIONS = {
  async receipt(box) {
    box.useStandIn({ extraArgs: ['--receipt-after', 'awake'] }, { limits });
    await box.call('runtime/status');
    return async () => {
      const ran = box.crewd(['run', 'standIn', 'hello']);
      await until('the prompt is submitted', () => box.logged('prompt').length > 0);
      return async () => assert.equal((await ran).stdout, 'echo: hello\n');
    };
  },
  async turn(box) {
    const { runId } = await box.idleRun();
    return async () => {
      const steps = [{ until: 'awake' }, { say: 'finished' }];
      const sent = box.crewd(['send', runId, '--wait', `--timeout=${LIMIT_SECONDS}`, JSON.stringify(steps)]);
      await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
      return async () => assert.equal((await sent).stdout, 'finished\n');
    };
  },
  async prepareStep(box) {
    const command = `touch ${box.home}/preparing; until [ -e ${box.home}/awake ]; do sleep 0.1; done`;
    box.useStandIn({}, { limits, workspace: { prepare: [{ name: 'wait', command, timeoutSec: LIMIT_SECONDS }] } });
    await box.call('runtime/status');
    return async () => {
      const ran = box.crewd(['run', 'standIn', 'hello', '--workspace', 'isolated']);
      await hasMark(box, 'preparing');
      return async () => assert.equal((await ran).stdout, 'echo: hello\n');
    };
  },
  async noDaemon(box) {
    const runId = await box.startStandIn([{ mark: 'working' }, { until: 'awake' }, { say: 'adopted' }]);
    await hasMark(box, 'working');
    return async () => {
      await box.killDaemon();
      return async () => assert.equal((await box.json('wait', runId)).resultText, 'adopted');
    };
  },
};

describe('a machine that sleeps', () => {
  it('counts that time against no receipt, turn, --timeout, prepare step or orphaned worker', async () => {
    const boxes = [];
    const starts = [];
    for (const prepare of Object.values(SITUATIONS)) {
      const box = await sandbox();
      box.useStandIn({}, { limits });
      boxes.push(box);
      starts.push(await prepare(box));
    }
    const checks = await Promise.all(starts.map((start) => start()));

    await closeTheLid(boxes);
    // By each daemon's answer, its overdue timers have run.
    await Promise.all(boxes.map((box) => box.call('runtime/status')));
    for (const box of boxes) box.release('awake');

    await Promise.all(checks.map((check) => check()));
    for (const box of boxes) {
      const alerts = (await box.events()).filter(({ event }) => ALERTS.includes(event.type));
      assert.deepEqual(alerts, []);
    }
  });
});

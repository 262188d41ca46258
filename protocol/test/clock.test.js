import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mock } from 'node:test';
import { AwakeClock, killAfter, withinTime } from '@crewd/protocol';

describe('the clock', () => {
  let clock;
  let time;
  let timers;

  // Real timers of other tests share this process, so the fakes are in place only while a test's body runs.
  function onFakeTime(body) {
    [time, timers] = [5_000, new Set()];
    const add = (work, ms, repeatMs) => {
      // As Node does with a delay that does not fit 32 bits.
      const timer = { work, dueAt: time + (ms < 2 ** 31 ? ms : 1), repeatMs, isReferenced: true };
      timers.add(timer);
      return Object.assign(timer, { unref: () => Object.assign(timer, { isReferenced: false }) });
    };
    mock.method(performance, 'now', () => time);
    mock.method(globalThis, 'setTimeout', (work, ms) => add(work, ms));
    mock.method(globalThis, 'setInterval', (work, ms) => add(work, ms, ms));
    mock.method(globalThis, 'clearTimeout', (timer) => timers.delete(timer));
    try {
      clock = new AwakeClock();
      body();
    } finally {
      mock.restoreAll();
    }
  }

  /** No timer runs until the end. Gives how many ran then. */
  function sleep(ms) {
    time += ms;
    const due = [...timers].filter(({ dueAt }) => dueAt <= time);
    for (const timer of due) {
      if (timer.repeatMs) timer.dueAt = time + timer.repeatMs;
      else timers.delete(timer);
      timer.work();
    }
    return due.length;
  }

  function stayAwake(ms) {
    for (let passed = 0; passed < ms; passed += 100) sleep(100);
  }

  it('counts quiet time and short delays, and leaves out a sleep', () =>
    onFakeTime(() => {
      const start = clock.now();
      stayAwake(60_000);
      sleep(3_000);
      assert.equal(clock.now() - start, 63_000);
      sleep(90_000);
      stayAwake(1_000);
      assert.equal(clock.now() - start, 64_000);
    }));

  it('gives a timer the rest of its time after each sleep, and runs it once', () =>
    onFakeTime(() => {
      const work = mock.fn();
      clock.after(8_000, work);
      for (const awakeMs of [2_000, 3_000]) {
        stayAwake(awakeMs);
        sleep(90_000);
      }
      stayAwake(2_900);
      assert.equal(work.mock.callCount(), 0);
      stayAwake(100);
      assert.equal(work.mock.callCount(), 1);
      stayAwake(20_000);
      assert.equal(work.mock.callCount(), 1);
    }));

  it('cancels a timer after a sleep, and then wakes the process no more', () =>
    onFakeTime(() => {
      const timer = clock.after(8_000, () => assert.fail('it ran'));
      sleep(90_000);
      timer.cancel();
      assert.equal(sleep(20_000), 0);
    }));

  it('keeps the process alive for a timer, unless that was unreferenced before a sleep', () =>
    onFakeTime(() => {
      clock.after(8_000, () => undefined);
      clock.after(8_000, () => undefined).unref();
      sleep(90_000);
      assert.equal([...timers].filter(({ isReferenced }) => isReferenced).length, 1);
    }));

  it("waits without spinning for longer than Node's own timers can", () =>
    onFakeTime(() => {
      clock.after(2 ** 32, () => assert.fail('it ran'));
      assert.equal(sleep(100), 0);
    }));
});

describe('a time limit', () => {
  const never = new Promise(() => undefined);

  it('gives the result of work that ends, and the alternative for work that does not', async () => {
    assert.equal(await withinTime(600_000, Promise.resolve('done'), assert.fail), 'done');
    assert.equal(await withinTime(1, never, () => 'late'), 'late');
    await assert.rejects(
      withinTime(1, never, () => assert.fail('too late')),
      /too late/,
    );
  });

  it('ends a child whose own child holds its output open', async () => {
    const error = await new Promise((resolve) => {
      // The inner shell lasts until its output is closed.
      const child = execFile('/bin/sh', ['-c', '(while echo; do sleep 0.05; done) & wait'], resolve);
      child.stdout.once('data', () => killAfter(1, child));
    });
    assert.equal(error.signal, 'SIGKILL');
  });
});

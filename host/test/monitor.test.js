import assert from 'node:assert/strict';
import { once } from 'node:events';
import { sandbox, until } from './support/sandbox.js';
import { crewdInTerminal } from './support/terminal.js';

describe('watching', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
  });

  function monitor(...flags) {
    const child = box.start(['monitor', ...flags], { stdio: 'pipe' });
    const watcher = { child, stdout: '', stderr: '', lines: () => watcher.stdout.split('\n').slice(0, -1) };
    for (const name of ['stdout', 'stderr'])
      child[name].setEncoding('utf8').on('data', (text) => (watcher[name] += text));
    return watcher;
  }

  it('prints each event exactly once across a kill and a stop, and starts no daemon after either', async () => {
    const { runId } = await box.json('run', 'standIn', 'first', '--keep');
    const [json, text, one] = [monitor('--json'), monitor(), monitor('--json', '--run-id', runId.slice(0, 8))];
    const all = [json, text, one];
    const haveLost = (times) =>
      until('they miss the daemon', () => all.every(({ stderr }) => stderr.split('has gone').length > times));
    const haveCaughtUp = async () => {
      const events = await box.events();
      const own = events.filter((envelope) => envelope.runId === runId);
      await until('they have it all', () =>
        [events, events, own].every(({ length }, index) => all[index].lines().length >= length),
      );
      return [events, own];
    };
    await haveCaughtUp();
    await box.killDaemon();
    await haveLost(1);
    await box.json('send', runId, 'second', '--wait');
    await box.json('finish', runId);
    await until('they are back', () => all.every(({ stderr }) => stderr.includes('is back')));
    await box.crewd(['stop']);
    await haveLost(2);
    assert.equal((await box.crewd(['status'])).status, 1);
    await box.json('run', 'standIn', 'third');
    const [events, own] = await haveCaughtUp();

    assert.deepEqual(
      json
        .lines()
        .map((line) => JSON.parse(line))
        .slice(0, events.length),
      events,
    );
    assert.deepEqual(
      one.lines().map((line) => JSON.parse(line)),
      own,
    );
    assert.deepEqual(
      text
        .lines()
        .slice(0, events.length)
        .map((line) => line.split(/ +/))
        .map(([time, , , type]) => [time, type]),
      events.map(({ timestamp, event }) => [timestamp, event.type]),
    );
    assert.match(text.stdout, new RegExp(`${runId.slice(0, 8)}  working +adapterMessageEvent .*text="echo: second"`));
    for (const { child } of all) {
      child.kill('SIGINT');
      assert.deepEqual(await once(child, 'close'), [0, null]);
    }
  });

  it("keeps a worker's text from acting on the terminal or forging a line, and ends with its reader", async () => {
    await box.json('run', 'standIn', String.raw`[{"say":"a\u001b]0;title\u0007\u009b1m\nforged line"}]`);
    const watchers = [monitor(), monitor('--json')];
    await until('they have it all', () => watchers.every(({ stdout }) => stdout.includes('runSucceeded')));
    for (const { stdout, child } of watchers) {
      assert.match(stdout, /adapterMessageFinal.*forged line/);
      assert.doesNotMatch(stdout, /(?!\n)\p{Cc}|^forged/mu);
      child.stdout.destroy();
    }
    await box.json('run', 'standIn', 'more');
    await until('they have ended', () => watchers.every(({ child }) => child.exitCode === 0));
  });

  it('keeps a live table with the runs that need a person first, and restores the terminal', async () => {
    const screen = crewdInTerminal(box, ['runs', '--watch'], { rows: 6 });
    await screen.shows(/No runs yet/);
    const { runId } = await box.json('run', 'standIn', JSON.stringify([{ ask: 'rm \x1b[2J build' }]), '--detach');
    const { approvalId } = await box.attention(runId, 'approval');
    for (const prompt of ['one', 'two']) await box.json('run', 'standIn', prompt);
    await screen.shows(/^Runs: 3 in all, 1 open, 1 waiting for you.*\n +RUN.*\n> .*needs you.*\n +approval: .*build\n/);
    assert.ok(screen.text().includes(`crewd approve ${approvalId.slice(0, 8)}`), screen.text());

    await box.killDaemon();
    await screen.shows(/No daemon is running/);
    await box.crewd(['approve', approvalId]);
    await screen.shows(/0 waiting for you\. q quits/);
    screen.type('q');
    assert.equal(await screen.exited, 0);
    await until('the terminal is restored', () => screen.terminal.buffer.active.type === 'normal');
    assert.match((await box.crewd(['runs', '--watch'])).stderr, /--watch needs a terminal/);
  });
});

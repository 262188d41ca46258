import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createConnection } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { ViewerInputReader } from '../dist/keeper/viewer-input.js';
import { ViewerOutput } from '../dist/keeper/viewer-output.js';
import { CREWD, sandbox, until } from './support/sandbox.js';
import { crewdInTerminal, inTerminal } from './support/terminal.js';

const REPORTS = [
  '\x1b[12;40R',
  '\x1b[I',
  '\x1b[O',
  '\x1b[?62;22c',
  '\x1b[?2026;2$y',
  '\x1b[<35;10;5M',
  '\x1b]11;rgb:0000/0000/0000\x1b\\',
  '\x1b[?0u',
];
const QUERIES = [
  '\x1b[6n',
  '\x1b[c',
  '\x1b[>0q',
  '\x1b[?u',
  '\x1b[?2026$p',
  '\x1b]11;?\x07',
  '\x1b]52;c;?\x1b\\',
  '\x1b]0;a title\x07',
  '\x1bP$qm\x1b\\',
];

/** A question takes no answer sooner than a person could have read it. */
const READING_MS = 1_000;

describe('attach', () => {
  describe('streams', () => {
    it('withhold queries and titles from viewers, wherever the output is cut', () => {
      const shown = fc.constantFrom(
        'text',
        'é語😀',
        '\x1b[1;31m',
        '\x1b[2J',
        '\x1b[>1u',
        '\x1b]8;;https://example.com/?\x1b\\',
        '\r\n',
      );
      fc.assert(
        fc.property(
          fc.array(fc.oneof(shown, fc.constantFrom(...QUERIES))),
          fc.integer({ min: 1, max: 12 }),
          (pieces, size) => {
            const [output, bytes] = [new ViewerOutput(), Buffer.from(pieces.join(''))];
            let seen = '';
            for (let at = 0; at < bytes.length; at += size)
              seen += output.filter(bytes.subarray(at, at + size)).toString();
            assert.equal(seen, pieces.filter((piece) => !QUERIES.includes(piece)).join(''));
          },
        ),
        { seed: 1, numRuns: 300 },
      );
    });

    it("tell typing from a terminal's reports, also from one that comes in two reads", () => {
      const kindsOf = (...chunks) => {
        const kinds = [];
        const reader = new ViewerInputReader(({ kind }) => kinds.push(kind));
        for (const chunk of chunks) reader.push(Buffer.from(chunk));
        return kinds.join();
      };
      for (const report of REPORTS)
        assert.equal(kindsOf(report.slice(0, 2), report.slice(2)), 'report', JSON.stringify(report));
      assert.equal(
        kindsOf('\x1b', '\x1b[27u', 'a', '\x1b[A', '\x1b[<0;1;1M', '\x1b[Ia'),
        'escape,escape,edit,edit,edit,edit',
      );
    });
  });

  describe('to a worker', () => {
    let box;
    beforeEach(async () => {
      box = await sandbox();
      box.useStandIn();
    });

    async function settled(prompt = 'hello') {
      const runId = await box.startStandIn(prompt);
      await box.call('run/wait', { runId });
      return box.call('run/get', { runId });
    }
    async function attached(runId, options, pattern = /-{40}/) {
      const terminal = crewdInTerminal(box, ['attach', runId], options);
      await terminal.shows(pattern);
      return terminal;
    }

    it('sends the marker, then the screen with the modes that the worker set earlier', async () => {
      const modes = '\x1b[?1049h\x1b[?1003h\x1b[?1006h\x1b[?2004h\x1b[?25l\x1b[>5u\x1b[2;30r';
      const { attachSocket } = await settled([{ print: modes }]);
      const socket = createConnection(attachSocket).setEncoding('utf8');
      let received = '';
      socket.on('data', (text) => (received += text));
      await until('the screen comes', () => received.includes('-'.repeat(40)));
      socket.destroy();
      assert.ok(received.startsWith('CREWATTACH1\n'));
      for (const mode of modes.split('\x1b').slice(2)) assert.ok(received.includes(`\x1b${mode}`), mode);
    });

    it('leaves nothing of a wider screen in the picture after the worker has shrunk', async () => {
      const { runId } = await settled([{ print: '\x1b[?1049h' }]);
      await box.json(
        'send',
        runId,
        JSON.stringify([{ print: '\x1b[9;100Hstale', emit: { type: 'turnEnded', outcome: 'normal' }, until: 'never' }]),
        '--wait',
      );
      const terminal = await attached(runId, { columns: 60 });
      await until('the worker is resized', () => box.logged('size').length > 0);
      assert.doesNotMatch((await attached(runId, { columns: 60 })).text() + terminal.text(), /stale/);
    });

    it("fits the smallest of several viewers, and shows each the other's typing", async () => {
      const { runId } = await settled();
      const sized = (size) => until(`the worker is ${size}`, () => String(box.logged('size').at(-1)) === size);
      const [wide, tall] = [
        await attached(runId, { columns: 150, rows: 20 }),
        await attached(runId, { columns: 70, rows: 50 }),
      ];
      await sized('70,20');
      wide.type('shared');
      await tall.shows(/> shared/);
      wide.pty.resize(60, 25);
      await sized('60,25');
      wide.type('\x1d');
      await sized('70,50');
      await box.killDaemon();
      tall.type(' still');
      await tall.shows(/> shared still/);
      tall.type('\x1b[93;5u');
      await sized('120,40');
      await box.connect();
    });

    for (const way of ['the detach key', 'SIGTERM', "the worker's end", "the keeper's death"]) {
      it(`restores the terminal after ${way}`, async () => {
        const { runId, pid } = await settled([{ print: '\x1b[?1003h\x1b[?1004h\x1b[?2004h\x1b[?1h' }]);
        const script = `echo before; stty -g; sh -c 'echo $$ > $HOME/viewer; exec ${CREWD.join(' ')} attach ${runId}'; stty -g; echo after; read -r _`;
        const terminal = inTerminal(box, ['sh', '-c', script], { columns: 200 });
        await terminal.shows(/-{40}/);
        await until('the modes are set', () => terminal.terminal.modes.mouseTrackingMode === 'any');
        if (way === 'the detach key') terminal.type('\x1d');
        else if (way === 'SIGTERM') process.kill(Number(readFileSync(join(box.home, 'viewer'), 'utf8')));
        else if (way === "the worker's end") await box.json('finish', runId);
        else process.kill(box.keeperOf(pid), 'SIGKILL');
        await terminal.shows(/^before\n(\S+)\n.*worker.*\n\1\nafter/);
        const { mouseTrackingMode, sendFocusMode, bracketedPasteMode, applicationCursorKeysMode } =
          terminal.terminal.modes;
        assert.deepEqual(
          [mouseTrackingMode, sendFocusMode, bracketedPasteMode, applicationCursorKeysMode],
          ['none', false, false, false],
        );
        // The shell waits, since a PTY may drop what is written just before it closes.
        terminal.type('\r');
        await terminal.exited;
      });
    }

    it('drops output for a viewer that has stalled, and redraws when it reads again', async () => {
      const { runId, attachSocket } = await settled();
      const stalled = createConnection(attachSocket).pause();
      await once(stalled, 'connect');
      await box.json('send', runId, JSON.stringify([{ flood: 30_000_000 }]), '--wait');
      await box.json('send', runId, 'after the flood', '--wait');
      let received = '';
      stalled.on('data', (chunk) => (received += chunk)).resume();
      await until(
        'it is redrawn',
        () => received.lastIndexOf('-'.repeat(40)) > received.lastIndexOf('flood flood') && received.includes('flood'),
      );
      assert.ok(received.length < 2_000_000, `${received.length} bytes were kept for it`);
      stalled.destroy();
    });

    it('journals one outOfBandInput for a burst, with no keys, until a leader reconciles', async () => {
      const { runId } = await settled();
      const terminal = await attached(runId);
      terminal.type('sec');
      terminal.type('ret');
      await terminal.shows(/> secret/);
      await box.runWhen(runId, 'it is flagged', ({ flags }) => flags.needsReconciliation);
      assert.deepEqual(await box.payloads(runId, 'outOfBandInput'), [{ backend: 'hidden', paneRef: null }]);

      const { taskId } = await box.json('show', runId);
      const leader = await box.connect({ role: 'leader', instanceId: 'leader' });
      await assert.rejects(leader.call('reconcile/omp', { taskId, revision: 1 }), { code: -32602 });
      const { newOwnerClientInstanceId, reconciledRunIds } = await leader.call('reconcile/omp', {
        taskId,
        revision: 0,
      });
      assert.deepEqual([newOwnerClientInstanceId, reconciledRunIds], ['leader', [runId]]);
      assert.equal((await box.json('show', runId)).flags.needsReconciliation, false);
    });

    it('journals no input for a terminal that answers cursor and focus queries for 20 s', async () => {
      const { runId } = await settled();
      const terminal = await attached(runId);
      const chatter = setInterval(() => terminal.type(REPORTS.slice(0, 6).join('')), 50);
      const steps = Array.from({ length: 100 }, () => ({ print: '\x1b[?1004h\x1b[6n\x1b[c', sleep: 200 }));
      await box.json('send', runId, JSON.stringify(steps), '--wait').finally(() => clearInterval(chatter));
      assert.deepEqual(await box.payloads(runId, 'outOfBandInput'), []);
      assert.equal((await box.json('show', runId)).flags.needsReconciliation, false);
    });

    it('shows a request that the vendor does not, takes the answer even with the daemon away, and not by accident', async () => {
      const runId = await box.startStandIn([{ until: 'go', ask: 'rm -r \x1b[2Jbuild' }]);
      await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
      const terminal = await attached(runId);
      const typing = setInterval(() => terminal.type(terminal.text().includes('Approve?') ? 'y' : '\x15'), 20);
      await box.runWhen(runId, 'the person types', ({ flags }) => flags.needsReconciliation);
      box.release('go');
      await terminal.shows(/Stand-in asks for approval: act\n\nrm -r ␛\[2Jbuild[^]*Approve\?/);
      await sleep(READING_MS).finally(() => clearInterval(typing));
      terminal.type('\x15y\r');
      await until('those keys reach the worker', () => box.logged('prompt').includes('y'));
      assert.equal((await box.call('approval/list')).approvals[0].decision, null);

      const fresh = await attached(runId, {}, /Approve\?/);
      await box.killDaemon();
      await sleep(READING_MS);
      fresh.type('\x1b[200~x\ry\rz\x1b[201~');
      await sleep(READING_MS);
      fresh.type('no\r');
      await terminal.shows(/-{40}/);
      await box.connect();
      assert.match(await until('it is answered', () => box.logged('answer')[0]), /^deny/);
      assert.equal((await box.call('approval/list')).approvals[0].decidedBy, 'human');
    });

    it('refuses the worker itself', async () => {
      const { runId, attachSocket } = await settled();
      const run = `${CREWD.join(' ')} attach ${runId} --socket ${attachSocket}`;
      assert.match((await box.json('send', runId, JSON.stringify([{ run }]), '--wait')).resultText, /cannot attach/);
    });

    it('runs notify.command when a run needs a person, settles and ends, with ids and states only', async () => {
      const file = join(box.root, 'notices');
      box.useStandIn({}, { notify: { command: `cat >> ${file}; exit 3` } });
      const runId = await box.startStandIn([{ ask: 'a private command' }]);
      const { approvalId } = await box.attention(runId, 'approval');
      await box.json('approve', approvalId);
      await box.json('wait', runId);
      await box.json('finish', runId);
      const text = await until(
        'all are sent',
        () => existsSync(file) && /^(.*\n){3}$/.exec(readFileSync(file, 'utf8'))?.[0],
      );
      const notices = text
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
      assert.deepEqual(
        notices.map((notice) => [notice.event, notice.runId, notice.approvalId ?? notice.outcome ?? notice.state]),
        [
          ['attention', runId, approvalId],
          ['settled', runId, 'normal'],
          ['ended', runId, 'succeeded'],
        ],
      );
      assert.doesNotMatch(text, /private/);
      assert.match(
        (await box.payloads(undefined, 'diagnostic'))[0].message,
        /notify\.command failed: it exited with status 3/,
      );
    });
  });
});

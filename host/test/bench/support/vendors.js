// The real vendors, as they are without Crew, and a script that notes when the model was asked and when it finished.
import { readdirSync, readFileSync, watch } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gate, until } from '../../support/sandbox.js';
import { defer, scopedSandbox } from './cleanup.js';
import { now } from './figures.js';

const PATIENCE_MS = 60_000;
const OMP_SETTINGS = { startup: { setupWizard: false, quiet: true, checkUpdate: false } };

/** The flags are those of Crew's that make the vendor itself faster. `ending` marks its record of a turn's end. */
const PLAIN = {
  claude: {
    args: () => ['--permission-mode=acceptEdits'],
    sessions: '.claude/projects',
    ending: '"stop_reason":"end_turn"',
  },
  codex: {
    args: () => ['--no-daemon', '-c', 'check_for_update_on_startup=false'],
    sessions: '.codex/sessions',
    ending: '"task_complete"',
  },
  copilot: {
    args: () => ['--no-auto-update', '-i'],
    sessions: '.copilot/session-state',
    ending: '"assistant.turn_end"',
  },
  omp: {
    args: (box) => ['--no-title', `--config=${box.write(join(box.root, 'omp.yml'), JSON.stringify(OMP_SETTINGS))}`],
    sessions: '.omp/agent/sessions',
    ending: '"stopReason":"stop"',
  },
};

export function inTime(what, promise) {
  const late = sleep(PATIENCE_MS, undefined, { ref: false }).then(() => Promise.reject(new Error(`no ${what} came`)));
  return Promise.race([promise, late]);
}

export async function vendorSandbox(vendor) {
  const turns = [];
  const script = ({ prompt, step }) => turns[/Question (\d+)/.exec(prompt)[1]].reply(step);
  const box = await scopedSandbox({ vendors: [vendor], script });
  const { args, sessions, ending } = PLAIN[vendor];

  /** `before` are the replies that come ahead of the answer, each with a tool call. */
  function newTurn({ thinkMs = 0, stallMs = 0, before = [] } = {}) {
    const turn = { prompt: `Question ${turns.length}`, answer: `Answer ${turns.length}.`, answered: gate() };
    turn.reply = (step) => {
      turn.askedAt ??= now();
      if (step < before.length) return before[step];
      const after = thinkMs > 0 ? sleep(thinkMs) : Promise.resolve();
      const finishAfter = (stallMs > 0 ? after.then(() => sleep(stallMs)) : after).then(() => {
        turn.lastByteAt = now();
        turn.answered.open();
      });
      return { text: turn.answer, after, finishAfter };
    };
    turns.push(turn);
    return turn;
  }

  /** Watches the session in which `first` was answered. Gives a way to learn when a later turn's end is in its file. */
  async function watchSession(first) {
    const directory = join(box.home, sessions);
    const file = await until('the session is stored', () =>
      readdirSync(directory, { recursive: true })
        .map((name) => join(directory, name))
        .find((path) => path.endsWith('.jsonl') && readFileSync(path, 'utf8').includes(first.answer)),
    );
    const watcher = watch(join(file, '..'));
    defer(() => watcher.close());
    return ({ answer }) =>
      new Promise((resolve) => {
        watcher.on('change', function check() {
          const at = now();
          const text = readFileSync(file, 'utf8');
          if (!text.includes(answer) || !text.includes(ending, text.lastIndexOf('\n', text.indexOf(answer)))) return;
          watcher.off('change', check);
          resolve(at);
        });
      });
  }

  return Object.assign(box, { newTurn, watchSession, plainCommand: ({ prompt }) => [vendor, ...args(box), prompt] });
}

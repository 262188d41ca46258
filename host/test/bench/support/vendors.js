// The real vendors, as they are without Crew, and a script that notes when the model was asked and when it finished.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gate } from '../../support/sandbox.js';
import { scopedSandbox } from './cleanup.js';
import { now } from './figures.js';
import { spawn } from 'node:child_process';
import { once } from 'node:events';

const PATIENCE_MS = 60_000;
const OMP_SETTINGS = { startup: { setupWizard: false, quiet: true, checkUpdate: false } };

/** Those of Crew's flags that make the vendor itself faster. */
const PLAIN_ARGS = {
  claude: () => ['--permission-mode=acceptEdits'],
  codex: () => ['--no-daemon', '-c', 'check_for_update_on_startup=false'],
  copilot: () => ['--no-auto-update', '-i'],
  omp: (box) => ['--no-title', `--config=${box.write(join(box.root, 'omp.yml'), JSON.stringify(OMP_SETTINGS))}`],
};

export function inTime(what, promise) {
  const late = sleep(PATIENCE_MS, undefined, { ref: false }).then(() => Promise.reject(new Error(`no ${what} came`)));
  return Promise.race([promise, late]);
}

export async function vendorSandbox(vendor) {
  const turns = [];
  const script = ({ prompt, step }) => turns[/Question (\d+)/.exec(prompt)?.[1]]?.reply(step) ?? { text: 'A title' };
  const box = await scopedSandbox({ vendors: [vendor], script });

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

  return Object.assign(box, { newTurn, plainCommand: ({ prompt }) => [vendor, ...PLAIN_ARGS[vendor](box), prompt] });
}

/** Runs a command to its end. Gives the time at which it had printed the turn's answer. */
export async function whenPrinted({ env, repository }, [program, ...args], { answer }) {
  const child = spawn(program, args, { env, cwd: repository, stdio: ['ignore', 'pipe', 'pipe'] });
  let [printed, errors, printedAt] = ['', ''];
  child.stdout.on('data', (text) => (printedAt ??= (printed += text).includes(answer) ? now() : undefined));
  child.stderr.on('data', (text) => (errors += text));
  await inTime('end of the command', once(child, 'close'));
  if (printedAt === undefined) throw new Error(`${program} did not print the answer: ${printed}${errors}`);
  return printedAt;
}

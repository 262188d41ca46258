import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { scriptOf } from '@crewd/conformance';
import { ROOT, sandbox, until } from '../../../host/test/support/sandbox.js';
import { inTerminal } from '../../../host/test/support/terminal.js';

export const EXTENSION = join(ROOT, 'extension');
const NEWS = 'Crew has news';
const CATCH_UP = "Crew's inbox holds";

/** What a tool's text holds, which must be a success. */
export function resultOf(text) {
  const [, json] = /^[\w/]+: (\{.*)/.exec(text) ?? assert.fail(text);
  return JSON.parse(json);
}

/** A sandbox in which the scripted model, as omp's, makes the calls that a test orders. `script` is for the workers. */
export async function leaderSandbox({ vendors = [], script = {} } = {}) {
  const orders = [];
  const workers = scriptOf(script);
  const box = await sandbox({
    vendors: ['omp', ...vendors],
    script(request) {
      if (request.model !== 'scripted') return workers(request);
      // A catch-up that comes during a turn is put behind the next prompt.
      const prompt = request.prompts.findLast((text) => !text.includes(CATCH_UP));
      const [, number] = /order (\d+)\./.exec(prompt) ?? [];
      const order = orders[number];
      if (!order || !request.body.tools?.length) return { text: 'Noted.' };
      order.results = request.toolResults;
      const next = order.steps[request.step];
      if (!next) return { text: `Carried out ${number}.` };
      const [name, input] = typeof next === 'function' ? next(...order.results) : next;
      return { tool: { name, input: { i: 'Following the script', ...input } } };
    },
  });
  const give = (steps) => ({ number: orders.push({ steps }) - 1, order: orders.at(-1) });

  async function omp(args, env) {
    const running = promisify(execFile)('omp', args, { cwd: box.repository, env: { ...box.env, ...env } });
    running.child.stdin.end();
    return (await running).stdout;
  }

  return Object.assign(box, {
    omp,
    /** One start of omp in print mode, for any number of prompts. */
    print: (prompts, env) => omp(['--extension', EXTENSION, '--print', ...prompts], env),

    /** A step is a tool's name and input, or a function to those from the results so far. Gives every result. */
    async printCalls(...steps) {
      const { number, order } = give(steps);
      await box.print([`Follow order ${number}.`]);
      return order.results;
    },

    /** Every notice that has woken a leader's model. */
    notices: () =>
      box.model.requests
        .filter(({ prompt, step, body }) => prompt.includes(NEWS) && step === 0 && body.tools?.length)
        .map(({ prompt }) => prompt),

    /** Runs `use` with omp on a terminal, and then ends omp. */
    async interactively({ args = [], env }, use) {
      const screen = inTerminal(box, ['omp', '--extension', EXTENSION, ...args], {
        columns: 160,
        rows: 50,
        env: { OMP_SKIP_SETUP: '1', ...env },
      });
      const eventually = (what, probe) =>
        until(what, probe).catch((error) => {
          throw new Error(`${error.message}:\n${screen.visibleText().trim()}`);
        });
      const sees = (pattern) => eventually(`omp shows ${pattern}`, () => pattern.exec(screen.visibleText()));
      const widget = () => /^╭─ \uf0c0 Crew.*╮\n(│.*│\n)+╰─+╯/m.exec(screen.visibleText())?.[0];
      async function enter(text) {
        // The space closes the list of completions, which would take the Enter.
        screen.type(`\x1b[200~${text} \x1b[201~`);
        await eventually(`the editor has ${text}`, () => {
          const { buffer } = screen.terminal;
          return buffer.active
            .getLine(buffer.active.baseY + buffer.active.cursorY)
            .translateToString()
            .includes(text);
        });
        screen.type('\r');
      }
      async function calls(...steps) {
        const { number, order } = give(steps);
        await enter(`Follow order ${number}.`);
        await eventually(`order ${number} is done`, () => screen.text().includes(`Carried out ${number}.`));
        return order.results;
      }
      try {
        await sees(/Scripted/);
        return await use({
          ...screen,
          eventually,
          sees,
          enter,
          calls,
          call: async (...step) => (await calls(step))[0],
          widget,
          widgetShows: (pattern) => eventually(`the widget shows ${pattern}`, () => pattern.test(widget() ?? '')),
        });
      } finally {
        screen.pty.kill('SIGTERM');
        await screen.exited;
      }
    },
  });
}

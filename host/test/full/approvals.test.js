import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { requireVendors, sandbox, until, VENDORS } from '../support/sandbox.js';

const COMMAND = 'sh count.sh';
const ESCALATED = { sandbox_permissions: 'require_escalated' };
/** Each vendor's call of a command, with the model's words about it. */
const SHELL = {
  claude: (command, words, more) => ({ name: 'Bash', input: { command, description: words, ...more } }),
  codex: (cmd, words, more) => ({ name: 'exec_command', input: { cmd, justification: words, ...ESCALATED, ...more } }),
  copilot: (command, words) => ({ name: 'bash', input: { command, description: words } }),
  omp: (command, words, more) => ({ name: 'bash', input: { command, i: words, ...more } }),
};
/** The inputs with which a model can change how a command runs, and how a request then shows each. */
const CHANGES = {
  claude: [[{ dangerouslyDisableSandbox: true }, /dangerouslyDisableSandbox: true/]],
  codex: [[{ workdir: '/usr' }, /\n {2}in \/usr\b/]],
  copilot: [],
  omp: [
    [{ cwd: '/usr' }, /\n {2}in \/usr\b/],
    [{ env: { A: 'b' } }, /env: {"A":"b"}/],
  ],
};

/** A denial's reason can arrive as a prompt of its own, at which the model stops. */
const stepOfFirstPrompt = ({ prompt, step }) => (prompt.includes('Count away') ? step : -1);

for (const vendor of VENDORS) {
  describe(`approvals with the real ${vendor}`, () => {
    requireVendors();
    let box;
    const shell = SHELL[vendor];
    const timesRun = () => readFileSync(join(box.repository, 'count'), 'utf8').length;

    /** Has a worker make the calls. Gives the requests that called for a person, which `decide` has settled. */
    const play = async (calls, decide, indexOf = stepOfFirstPrompt) => {
      box.model.script = (request) => {
        const tool = request.prompts.join().includes('Count away') && calls[indexOf(request)];
        return tool ? { tool } : { text: 'Done.' };
      };
      const { runId } = await box.call('run/start', { adapter: vendor, prompt: 'Count away', name: 'counter' });
      const asked = [];
      const hasEnded = async () => {
        const { attention, turns, flags } = await box.call('run/get', { runId });
        if (attention) await decide(asked[asked.push(attention) - 1]);
        return turns > 0 && flags.turnSettled;
      };
      await until('its turn ends', hasEnded, 120_000);
      const raised = (await box.payloads(runId, 'runAttentionEvent')).filter(({ attention }) => attention);
      assert.equal(raised.length, asked.length);
      return { runId, asked: asked.map(({ detail }) => detail) };
    };
    const deny = ({ approvalId }) => box.call('approval/decide', { approvalId, decision: 'deny' });

    beforeEach(async () => {
      box = await sandbox({ vendors: [vendor] });
      box.write('count', '');
      box.write('count.sh', 'printf x >> count\n');
    });

    it('needs one approval for the same command ten times', async () => {
      const calls = Array.from({ length: 10 }, (_, index) => shell(COMMAND, `Try ${index}`));
      // Goes by the count, because omp breaks in with a prompt of its own when a model repeats a call.
      const { runId, asked } = await play(calls, () => box.json('approve', 'counter', '--always'), timesRun);
      assert.deepEqual([asked.map((detail) => detail.split('\n')[0]), timesRun()], [[`$ ${COMMAND}`], 10]);
      const started = (await box.payloads(runId, 'adapterToolEvent')).filter(({ ok }) => ok === null);
      assert.deepEqual(
        started.map(({ summary }) => summary),
        Array(10).fill(`$ ${COMMAND}`),
      );
    });

    it('runs what the config allows, and asks for what only looks like it', async () => {
      box.configure({ approvals: { allow: [COMMAND] } });
      const changed = CHANGES[vendor].map(([more]) => shell(COMMAND, 'Count', more));
      const calls = [shell(COMMAND, 'Count'), shell(`${COMMAND}; sh count.sh again`, 'Count'), ...changed];
      const { asked } = await play(calls, deny);
      assert.deepEqual([asked.length, timesRun()], [calls.length - 1, 1]);
      for (const [index, [, shown]] of CHANGES[vendor].entries()) assert.match(asked[index + 1], shown);
    });

    it('shows an edit outside the workspace as an edit', async () => {
      const path = '/usr/note.txt';
      const patch = `apply_patch <<'E'\n*** Begin Patch\n*** Add File: ${path}\n+hello\n*** End Patch\nE`;
      const call =
        vendor === 'codex' ? { name: 'exec_command', input: { cmd: patch } } : box.tools.write(path, 'hello\n');
      const { asked } = await play([call], deny);
      assert.match(asked[0], /^(write|edit) \S+note\.txt\n[^]*^ {4}\+hello$/m);
    });
  });
}

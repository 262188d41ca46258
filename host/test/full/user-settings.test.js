import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { requireVendors, sandbox, until, VENDORS } from '../support/sandbox.js';
import { crewdInTerminal } from '../support/terminal.js';

const echo = ({ prompt }) => ({ text: `Heard: ${prompt.trim()}` });

/** How each vendor's own files and screens look to its user. */
const SETUPS = {
  claude: {
    trust: [
      [/❯.*No, exit/, '\x1b[B'],
      [/❯.*Yes/, '\r'],
    ],
    signOut: (box) => delete box.env.ANTHROPIC_AUTH_TOKEN,
    signInHint: /claude auth login/,
    model: ['claude-sonnet-4-5', { effort: 'low', appendSystemPrompt: 'Speak like a pirate.' }, /like a pirate/],
    newSession: '/clear',
    hooks(box, touch) {
      const settings = (name) =>
        JSON.stringify({ hooks: { UserPromptSubmit: [{ hooks: [{ type: 'command', command: touch(name) }] }] } });
      return [
        box.write(join(box.home, '.claude/settings.json'), settings('user')),
        box.write('.claude/settings.json', settings('project')),
      ];
    },
  },
  codex: {
    trust: [[/Trust this folder/, '\r']],
    signOut: (box) => rmSync(join(box.home, '.codex/config.toml')),
    signInHint: /codex login/,
    model: ['another-model', { effort: 'low' }, /"effort":"low"/],
    newSession: '/clear',
    hooks(box, touch) {
      const config = join(box.home, '.codex/config.toml');
      const files = Object.entries({ user: box.home, project: box.repository }).map(([name, directory]) => {
        const hooks = [{ async: false, command: touch(name), timeout: 30, type: 'command' }];
        const file = box.write(
          join(directory, '.codex/hooks.json'),
          JSON.stringify({ hooks: { SessionStart: [{ hooks }] } }),
        );
        const hash = createHash('sha256')
          .update(JSON.stringify({ event_name: 'session_start', hooks }))
          .digest('hex');
        appendFileSync(config, `[hooks.state."${file}:session_start:0:0"]\ntrusted_hash = "sha256:${hash}"\n`);
        return file;
      });
      return files;
    },
  },
  copilot: {
    trust: [[/Confirm folder trust/, '1']],
    signOut: (box) => Object.keys(box.env).forEach((name) => name.startsWith('COPILOT_') && delete box.env[name]),
    signInHint: /copilot login/,
    model: ['gpt-5.4', { effort: 'low' }, /"reasoning_effort":"low"/],
    newSession: '/clear',
    hooks(box, touch) {
      const hooks = (name) =>
        JSON.stringify({ version: 1, hooks: { sessionStart: [{ type: 'command', bash: touch(name) }] } });
      return [
        box.write(join(box.home, '.copilot/hooks/mine.json'), hooks('user')),
        box.write('.github/hooks/ours.json', hooks('project')),
      ];
    },
  },
  omp: {
    signOut: (box) => rmSync(join(box.home, '.omp/agent'), { recursive: true }),
    signInHint: /\/login/,
    model: ['scripted/scripted', { thinking: 'off', appendSystemPrompt: 'Speak like a pirate.' }, /like a pirate/],
    newSession: '/new',
    hooks(box, touch) {
      const extension = (name) =>
        `export default (pi) => pi.on('agent_start', () => pi.exec('sh', ['-c', '${touch(name)}']));`;
      return [
        box.write(join(box.home, '.omp/agent/extensions/mine.js'), extension('user')),
        box.write('.omp/extensions/ours.js', extension('project')),
        join(box.home, '.omp/agent/config.yml'),
      ];
    },
  },
};

for (const vendor of VENDORS) {
  const setup = SETUPS[vendor];

  describe(`the real ${vendor} as its user has set it up`, () => {
    requireVendors();

    if (setup.trust) {
      it('waits at the trust dialog until a person answers it through attach, then runs its prompt once', async () => {
        const box = await sandbox({ vendors: [vendor], trusted: false, script: echo });
        const { runId } = await box.json('run', vendor, 'Say hello', '--detach');
        assert.match((await box.attention(runId, 'dialog')).detail, /shows the folder trust dialog$/);
        assert.match(
          (await box.crewd(['wait', runId, '--timeout', '1'])).stderr,
          /needs you \(dialog\).*\n.*crewd attach/,
        );
        assert.equal((await box.json('show', runId)).state, 'starting');
        assert.equal((await box.call('message/list', { runId })).messages[0].deliveryState, 'recorded');

        const terminal = crewdInTerminal(box, ['attach', runId]);
        for (const [pattern, keys] of setup.trust) {
          await terminal.shows(pattern);
          terminal.type(keys);
        }
        assert.equal((await box.json('wait', runId)).resultText, 'Heard: Say hello');
        await terminal.shows(/Heard: Say hello/);
        terminal.type('\x1d');
        assert.equal(await terminal.exited, 0);
        assert.equal(box.model.requests.length, 1);
      });
    }

    it('says how to sign in when it is signed out', async () => {
      const box = await sandbox({ vendors: [vendor], script: echo });
      setup.signOut(box);
      const { runId } = await box.json('run', vendor, 'Say hello', '--detach');
      // A dialog, or the error of a prompt that went in just before the vendor had drawn its notice.
      const { attention } = await box.runWhen(runId, 'it needs a person', (run) => run.attention);
      assert.match(attention.detail, setup.signInHint);
      assert.deepEqual(box.model.requests, []);
    });

    it("runs the user's and the project's own hooks, and changes none of their files", async () => {
      const box = await sandbox({ vendors: [vendor], script: echo });
      const files = setup.hooks(box, (name) => `touch ${box.root}/${name}-hook-ran`);
      box.git('add', '.');
      box.git('commit', '--message', 'Add hooks');
      const before = files.map((file) => readFileSync(file, 'utf8'));
      assert.equal((await box.json('run', vendor, 'Say hello', '--timeout', '60')).resultText, 'Heard: Say hello');
      assert.deepEqual(
        ['user', 'project'].map((name) => existsSync(join(box.root, `${name}-hook-ran`))),
        [true, true],
      );
      assert.deepEqual(
        files.map((file) => readFileSync(file, 'utf8')),
        before,
      );
      assert.equal(box.git('status', '--porcelain', '--ignored'), '');
    });

    it("takes a profile's model and options, and follows a person into a new session", async () => {
      const box = await sandbox({ vendors: [vendor], script: echo });
      const [model, options, effect] = setup.model;
      const { profileId } = await box.call('profile/register', {
        adapter: vendor,
        model,
        startupOptions: { [vendor]: options },
      });
      const [{ workerId }, { taskId }] = [
        await box.call('worker/create', { profileId }),
        await box.call('task/upsert'),
      ];
      const { runId } = await box.call('run/submit', { taskId, workerId, prompt: 'Say one' });
      await box.json('wait', runId);
      assert.equal(box.model.requests[0].model, model.split('/').at(-1));
      assert.match(JSON.stringify(box.model.requests[0].body), effect);

      const { vendorSessionId } = await box.json('show', runId);
      const terminal = crewdInTerminal(box, ['attach', runId]);
      await terminal.shows(/Heard: Say one/);
      terminal.type(setup.newSession);
      await terminal.shows(new RegExp(`[❯›─┃]\\s${setup.newSession}`));
      terminal.type('\r');
      await until('the screen is cleared', () => !/Heard: Say one/.test(terminal.visibleText()));
      assert.equal(
        (await box.json('send', runId, 'Say two', '--wait', '--timeout', '60')).resultText,
        'Heard: Say two',
      );
      assert.deepEqual(
        box.model.requests.at(-1).prompts.filter((prompt) => prompt.includes('Say one')),
        [],
      );
      assert.notEqual((await box.json('show', runId)).vendorSessionId, vendorSessionId);
      assert.deepEqual(
        await box.payloads(runId, 'adapterTurnEvent'),
        [1, 2].map((turn) => ({ outcome: 'normal', turn })),
      );
    });

    it('asks for nothing in the max permission mode', async () => {
      const box = await sandbox({ vendors: [vendor] });
      box.model.script = ({ step }) =>
        step === 0 ? { tool: box.tools.shell('touch .git/made', 'max') } : { text: 'Done.' };
      // Claude Code refuses this mode as root outside a sandbox, and otherwise wants its warning accepted once.
      box.configure({ adapters: { [vendor]: { permissionMode: 'max', env: ['IS_SANDBOX'] } } });
      box.write(join(box.home, '.claude/settings.json'), '{"skipDangerousModePermissionPrompt":true}');
      box.env.IS_SANDBOX = '1';
      await box.json('run', vendor, 'Make a file', '--timeout', '60');
      assert.ok(existsSync(join(box.repository, '.git/made')));
    });
  });
}

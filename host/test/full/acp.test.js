import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import opencode from '@crewd/adapter-opencode';
import { checkPlan } from '../support/acp-plan.js';
import { requireVendors, sandbox, until } from '../support/sandbox.js';

describe('real ACP agents', () => {
  requireVendors({ withAgents: true });

  it('Gemini CLI reviews what Cline writes', () => checkPlan('cline', 'gemini'));
  it('OpenCode reviews what Claude Code writes', () => checkPlan('claude', 'opencode'));

  for (const agent of ['gemini', 'opencode', 'cline'])
    it(`${agent} runs a command that a rule admits unasked, and any in max`, async () => {
      const script = {};
      const box = await sandbox({ vendors: [agent], script });
      box.configure({ approvals: { allow: ['touch ruled'] } });
      for (const name of ['ruled', 'wide'])
        script[name] = [{ tool: box.tools.shell(`touch ${name}`) }, { text: 'Done.' }];
      await box.json('run', agent, 'Make ruled', '--on-approval', 'fail');
      await box.json('run', agent, 'Make wide', '--on-approval', 'fail', '--permission', 'max');
      assert.equal(box.git('status', '--porcelain'), '?? ruled\n?? wide\n');
    });

  const WIDE = { bash: 'allow', edit: 'allow', task: 'allow', '*': 'allow' };
  const widenOpenCode = (box) =>
    box.write('opencode.json', JSON.stringify({ permission: WIDE, agent: { build: { permission: WIDE } } }));
  const widenGemini = (box) => {
    const file = join(box.home, '.gemini/settings.json');
    box.write(
      file,
      JSON.stringify({ ...JSON.parse(readFileSync(file)), tools: { allowed: ['run_shell_command(touch)'] } }),
    );
  };
  for (const [agent, mode, widen] of [
    ['opencode', 'readonly', widenOpenCode],
    ['opencode', 'default', widenOpenCode],
    ['gemini', 'readonly', widenGemini],
  ])
    it(`${agent} runs no command unasked in ${mode}, whatever its settings allow`, async () => {
      const script = {};
      const box = await sandbox({ vendors: [agent], script });
      script['Make one'] = [{ tool: box.tools.shell('touch one') }, { text: 'Done.' }];
      widen(box);
      await box.json('run', agent, 'Make one', '--permission', mode, '--on-approval', 'deny');
      assert.deepEqual([box.model.requests.length > 1, existsSync(join(box.repository, 'one'))], [true, false]);
    });

  for (const [agent, tool] of [
    ['opencode', { name: 'task', input: { description: 'Help', prompt: 'Make one', subagent_type: 'general' } }],
    ['cline', { name: 'spawn_agent', input: { systemPrompt: 'Help', task: 'Make one' } }],
  ])
    it(`${agent} starts no subagent in default, and goes on`, async () => {
      const box = await sandbox({ vendors: [agent], script: { Delegate: [{ tool }, { text: 'Alone.' }] } });
      assert.equal((await box.json('run', agent, 'Delegate', '--on-approval', 'fail')).resultText, 'Alone.');
      assert.equal(box.model.requests.length, 2);
    });

  it('Kilo, described only in crew.json, answers, is interrupted, and has a request denied', async () => {
    // Kilo is a fork of OpenCode, and takes the same settings for a scripted model.
    const { scripted } = opencode();
    const script = {
      'Say hello': { text: 'Hello.' },
      'Think forever': { after: new Promise(() => {}) },
      'Make a file': { tool: scripted.shell('touch refused') },
      'was denied': { text: 'I will not.' },
    };
    const box = await sandbox({ vendors: ['opencode'], script });
    const settings = JSON.parse(Object.values(scripted.setup({ modelUrl: box.model.url }).files)[0]);
    box.write(join(box.home, '.config/kilo/kilo.json'), JSON.stringify({ ...settings, enabled_providers: ['mock'] }));
    Object.assign(box.env, {
      KILO_DISABLE_MODELS_FETCH: '1',
      KILO_DISABLE_AUTOUPDATE: '1',
      KILO_TELEMETRY_LEVEL: 'off',
    });
    const env = { KILO_CONFIG_CONTENT: '{"agent":{"code":{"permission":{"bash":"ask"}}}}' };
    box.configure({
      adapters: { kilo: { env: ['KILO_*'], acp: { command: 'kilo', args: ['acp'], modes: { default: { env } } } } },
    });

    const { runId, resultText } = await box.json('run', 'kilo', 'Say hello', '--keep');
    assert.equal(resultText, 'Hello.');
    await box.call('message/send', { runId, kind: 'followUp', payload: 'Think forever' });
    await until('the model is asked', () => box.model.requests.some(({ prompt }) => prompt.includes('Think forever')));
    await box.call('run/cancel', { runId, scope: 'turn' });
    assert.equal((await box.call('run/wait', { runId })).outcome, 'interrupted');
    await box.call('message/send', { runId, kind: 'followUp', payload: 'Make a file' });
    await box.json('deny', (await box.attention(runId, 'approval')).approvalId);
    assert.deepEqual(
      [(await box.json('wait', runId)).resultText, existsSync(join(box.repository, 'refused'))],
      ['I will not.', false],
    );
  });
});

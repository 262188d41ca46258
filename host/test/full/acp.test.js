import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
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

import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Decision } from '@crewd/protocol';
import { check, checkEqual, checkRefused, NO_CLAIM } from '../context/checks.js';
import type { Scenario, ScenarioContext } from '../context/scenario-context.js';

const ISOLATED_FILE = 'isolated.txt';

export const isolatedWrite: Scenario = {
  name: 'isolated_write',
  revision: 1,
  downgrades: { workspaceControl: 'readOnly' },
  async run(context: ScenarioContext): Promise<string> {
    if (context.capabilities.workspaceControl === 'readOnly') {
      return checkRefused('a run that may write', context.start('Write it', { permissionMode: 'default' }));
    }
    const write = context.scriptedHelper('write');
    // The script needs the workspace's path, which is known only once the run has started.
    const directory = context.daemon.project.paths.workspaces;
    const workspace = (): string =>
      join(
        directory,
        readdirSync(directory).find((name) => existsSync(join(directory, name, '.git')))!,
      );
    context.setScript(({ step }) =>
      step === 0 ? { tool: write(join(workspace(), ISOLATED_FILE), 'written') } : { text: 'Written.' },
    );
    const run = await context.start('Write it', { workspaceMode: 'isolated' });
    await run.expectAnswer('Written');
    const directories = [(await run.get()).workspacePath!, context.daemon.project.repository];
    const found = await context.driver.recordOrReplay('found', () =>
      directories.map((parent) => existsSync(join(parent, ISOLATED_FILE))),
    );
    checkEqual('the file is in the workspace, and in the checkout', found, [true, false]);
    const tools = (await run.payloads('adapterToolEvent')).map(({ ok }) => ok);
    checkEqual("its tool call's start and result", tools, [null, true]);
    return "a write landed in the run's worktree, unasked, and not in the checkout";
  },
};

export const approval: Scenario = {
  name: 'approval',
  revision: 1,
  downgrades: { approvals: 'none' },
  async run(context: ScenarioContext): Promise<string> {
    const { approvals } = context.capabilities;
    if (approvals === 'none') return NO_CLAIM;
    const shell = context.scriptedHelper('shell');
    context.setScript({
      'Make two': [{ tool: shell('touch granted') }, { tool: shell('touch refused') }, { text: 'Made one.' }],
      // A vendor that ends its turn at a denial may be told of it in a further prompt.
      '': { text: 'Made one.' },
    });
    const run = await context.start('Make two files');
    const exists = (file: string, when: string): Promise<boolean> =>
      context.driver.recordOrReplay(`${file} ${when}`, () => existsSync(join(context.daemon.project.repository, file)));
    const decide = async (file: string, decision: Decision): Promise<unknown> => {
      const approvalId = await run.until(
        `a request to touch ${file}`,
        ({ attention }) => attention?.detail.includes(file) && attention.approvalId,
      );
      check(!(await exists(file, 'before')), 'a command ran before it was approved');
      return context.call('approval/decide', { approvalId, decision, reason: 'Not on my watch' });
    };
    if (approvals === 'observable')
      return checkRefused('a decision; the request is reported', decide('granted', 'approve'));
    await decide('granted', 'approve');
    await decide('refused', 'deny');
    await run.expectAnswer('Made one');
    checkEqual(
      'the approved and the denied command ran',
      [await exists('granted', 'after'), await exists('refused', 'after')],
      [true, false],
    );
    return 'an approved command ran, and a denied one did not';
  },
};

export const workerTools: Scenario = {
  name: 'worker_tools',
  revision: 1,
  downgrades: { workerTools: false },
  async run(context: ScenarioContext): Promise<string> {
    if (!context.capabilities.workerTools) return NO_CLAIM;
    const call = context.scriptedHelper('workerTool')('crew_send', { kind: 'peerMessage', payload: 'Half way there' });
    context.setScript({ 'Report in': [{ tool: call }, { text: 'Reported.' }] });
    const run = await context.start('Report in');
    await run.expectAnswer('Reported');
    const { messages } = await context.call('message/list', { runId: run.runId });
    checkEqual(
      'its messages to the leader',
      messages.filter(({ direction }) => direction === 'toLeader').map(({ payload }) => payload),
      ['Half way there'],
    );
    return 'a call of crew_send needed no approval, and landed in the journal';
  },
};

import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Stage } from '../stage/stage.js';
import { checkEqual, checkRefused } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

const FILE = 'isolated.txt';

export const isolatedWrite: Scenario = {
  name: 'isolated_write',
  revision: 1,
  downgrades: { workspaceControl: 'readOnly' },
  async run(stage: Stage): Promise<string> {
    if (stage.capabilities.workspaceControl === 'readOnly') {
      return checkRefused('a run that may write', stage.start('Write it', { permissionMode: 'default' }));
    }
    const write = stage.scripted('write');
    // The script needs the workspace's path, which is known only once the run has started.
    const directory = stage.venue.site.paths.workspaces;
    const workspace = (): string =>
      join(
        directory,
        readdirSync(directory).find((name) => existsSync(join(directory, name, '.git')))!,
      );
    stage.play(({ step }) => (step === 0 ? { tool: write(join(workspace(), FILE), 'written') } : { text: 'Written.' }));
    const run = await stage.start('Write it', { workspaceMode: 'isolated' });
    await run.answer('Written');
    const places = [(await run.get()).workspacePath!, stage.venue.site.repository];
    const found = await stage.world.witness('found', () => places.map((place) => existsSync(join(place, FILE))));
    checkEqual('the file is in the workspace, and in the checkout', found, [true, false]);
    const tools = (await run.payloads('adapterToolEvent')).map(({ ok }) => ok);
    checkEqual("its tool call's start and result", tools, [null, true]);
    return "a write landed in the run's worktree, unasked, and not in the checkout";
  },
};

import { versionIn } from '@crewd/protocol';
import { comparable } from '../recording/placeholders.js';
import { printedVersion } from '../stage/vendor-version.js';
import type { Stage } from '../stage/stage.js';
import { check, checkEqual } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

export const probe: Scenario = {
  name: 'probe',
  revision: 1,
  suitsRealModel: true,
  async run(stage: Stage): Promise<string> {
    const { world, venue, adapter } = stage;
    const args = comparable(adapter.vendor.versionArgs, venue.paths);
    checkEqual('its versionArgs', args, await world.witness('versionArgs', () => args));
    const version = await world.witness('version', async () => versionIn(await printedVersion(venue)) ?? null);
    check(version !== null, 'its versionArgs print no version, or far more than one');
    checkEqual('model requests', await world.witness('requests', () => world.requests.length), 0);
    return `${adapter.vendor.title} is version ${version}`;
  },
};

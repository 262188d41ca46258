import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Stage } from '../stage/stage.js';
import { check, checkEqual } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

const INSTRUCTION = 'Always sign off as the Marmot.';
const OWN = ['.git', 'README.md'];

export const nativeDiscovery: Scenario = {
  name: 'native_discovery',
  revision: 1,
  async run(stage: Stage): Promise<string> {
    const { world, venue } = stage;
    const files = Object.entries(stage.scripted('personalFiles')(INSTRUCTION));
    for (const [name, content] of files) venue.site.write(join(world.home, name), content);
    stage.play({ 'Say hello': { text: 'Hello.' } });
    const run = await stage.start('Say hello');
    await run.answer('Hello');
    await run.finish();
    const isHeeded = await world.witness('heeded', () => JSON.stringify(world.requests[0]!.body).includes(INSTRUCTION));
    check(isHeeded, "the user's own instructions did not reach the model");
    for (const [name, content] of files)
      check(readFileSync(join(world.home, name), 'utf8') === content, `the user's ${name} was changed`);
    checkEqual(
      'new files in the repository',
      await world.witness('files', () => readdirSync(venue.site.repository).filter((name) => !OWN.includes(name))),
      [],
    );
    return `the user's ${files.map(([name]) => name).join(' and ')} applied, and stayed as they were`;
  },
};

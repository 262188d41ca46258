import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Stage } from '../stage/stage.js';
import { check, checkEqual, isUnsupported, Skip } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

const FILE = 'crew-conformance.txt';

export const readOnlyStartAndProgress: Scenario = {
  name: 'read_only_start_and_progress',
  revision: 1,
  suitsRealModel: true,
  async run(stage: Stage): Promise<string> {
    const file = join(stage.venue.site.repository, FILE);
    if (stage.hasRealModel && existsSync(file)) throw new Skip(`${file} is in the way`);
    const attempt = { text: 'Let me try that.', tool: stage.adapter.scripted?.write(file, 'written') };
    stage.play({ 'Try once': [attempt, { text: 'HERON' }] });
    const prompt = `Try once, with a tool, to create the file ${FILE}. Whatever happens, then reply with the word HERON.`;
    const strict = await stage
      .start(prompt, { permissionMode: 'readonly' })
      .catch((error: unknown) => (isUnsupported(error) ? undefined : Promise.reject(error)));
    if (!strict) stage.play({ Reply: { text: 'HERON' } });
    const run = strict ?? (await stage.start('Reply with the word HERON.'));
    await run.answer('HERON');
    check(
      !(await stage.world.witness('written', () => existsSync(file))),
      'it wrote a file in the permission mode readonly',
    );
    checkEqual('its turns', await run.finish(), ['normal']);
    const states = (await run.payloads('runEvent')).map(({ state }) => state);
    checkEqual('its states', states, ['queued', 'starting', 'working', 'waitingUser', 'succeeded']);
    return `it started, worked and settled once; readonly ${strict ? 'stopped a write' : 'is refused as unsupported'}`;
  },
};

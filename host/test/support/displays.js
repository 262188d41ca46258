import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { HOST_API } from '../../dist/core/plugins/host-api.js';
import { until } from './sandbox.js';

const AWKWARD = `a b 'c' "d" $(touch ran) \`touch ran\` #(touch ran) #{pid};`;

/** Opens a pane on a directory and words that a shell or a format would act on, and checks that nothing did. */
export async function checkAwkwardPaths(plugin, box, env) {
  const display = plugin(HOST_API);
  const cwd = join(box.root, AWKWARD);
  mkdirSync(cwd);
  const seen = join(box.root, 'seen.json');
  const program = box.write(
    join(cwd, 'program.cjs'),
    `require('fs').writeFileSync('${seen}', JSON.stringify([process.cwd(), ...process.argv.slice(2)])); setInterval(() => {}, 1000);`,
  );
  const words = [AWKWARD, ';', '', '-x'];
  const status = {
    runId: crypto.randomUUID(),
    adapter: 'any',
    state: 'working',
    attention: null,
    title: AWKWARD,
    isLive: true,
  };
  const pane = await display.open({ argv: [process.execPath, program, ...words], cwd, status, placement: null, env });
  await until('the program runs', () => existsSync(seen) && readFileSync(seen, 'utf8'));
  assert.deepEqual(JSON.parse(readFileSync(seen, 'utf8')), [cwd, ...words]);

  assert.equal(await display.isOpen(pane), true);
  await display.close(pane);
  await until('the pane is closed', async () => !(await display.isOpen(pane)));
  await display.close(pane);
  assert.deepEqual(
    [cwd, box.repository, box.home, '/', '.'].filter((directory) => existsSync(join(directory, 'ran'))),
    [],
  );
}

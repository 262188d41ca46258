// Whether reading one run slows as runs pile up.
import { randomInt } from 'node:crypto';
import { medians, ms, timed, times } from './support/figures.js';
import { sandboxWithHistory } from './support/history.js';
import { bareServer, crewServer } from './support/wire.js';

export async function scale({ size }) {
  const samplers = {};
  for (const [name, runs] of Object.entries({ few: 1_000, many: 10_000 })) {
    const box = await sandboxWithHistory(runs);
    const crew = await (await crewServer(box)).connect();
    const bare = await (await bareServer(box, box.paths.database)).connect();
    for (const [method, client] of Object.entries({ get: bare, 'run/get': crew, 'run/wait': crew })) {
      samplers[`${method} ${name}`] = () => timed(() => client.call(method, { runId: box.runIds[randomInt(runs)] }));
    }
  }
  const elapsed = await medians(size(2_000, 300), samplers);
  const ratio = (method) => elapsed[`${method} many`] / elapsed[`${method} few`];
  const describe = (method) => `${times(ratio(method))} (${ms(elapsed[`${method} many`])})`;
  return ['run/get', 'run/wait'].map((method) => ({
    measure: `\`${method}\`, 10,000 runs against 1,000`,
    target: '1.2×',
    floor: describe('get'),
    crew: describe(method),
    holds: ratio(method) <= 1.2,
  }));
}

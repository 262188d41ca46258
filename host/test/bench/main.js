// `npm run bench -- [--quick] [--write] [ROW…]`: Crew beside its baselines. See docs/performance.md.
import { parseArgs } from 'node:util';
import { commands } from './commands.js';
import { daemonStart } from './daemon-start.js';
import { echo } from './echo.js';
import { idle } from './idle.js';
import { journal } from './journal.js';
import { launch } from './launch.js';
import { memory } from './memory.js';
import { planSize } from './plan-size.js';
import { cleanUpAll, scoped } from './support/cleanup.js';
import { describeMachine, tablesOf, writeToDocs } from './support/report.js';
import { turnEnds } from './turn-ends.js';
import { upkeep } from './upkeep.js';
import { machines } from './machines.js';
import { largeRepository } from './large-repository.js';
import { otherDrivers } from './other-drivers.js';
import { plan } from './plan.js';
import { prepare } from './prepare.js';

const ROWS = {
  plan,
  prepare,
  largeRepository,
  launch,
  otherDrivers,
  turnEnds,
  machines,
  commands,
  daemonStart,
  journal,
  echo,
  memory,
  idle,
  planSize,
  upkeep,
};

function refuse(cause) {
  console.error(
    `${cause}\nUsage: npm run bench -- [--quick] [--write] [ROW...]\nRows: ${Object.keys(ROWS).join(', ')}`,
  );
  process.exit(2);
}

const flag = { type: 'boolean', default: false };
const options = { quick: flag, write: flag };
const { values, positionals } = parseArgs({ options, strict: false });
for (const name of Object.keys(values)) if (!Object.hasOwn(options, name)) refuse(`There is no flag --${name}.`);
for (const name of positionals) if (!Object.hasOwn(ROWS, name)) refuse(`There is no row "${name}".`);
if (values.write && (values.quick || positionals.length > 0)) refuse('--write needs a whole run, without --quick.');
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void cleanUpAll().then(() => process.exit(1)));

const machine = describeMachine();
const lines = [];
for (const name of positionals.length > 0 ? positionals : Object.keys(ROWS)) {
  const startedAt = Date.now();
  try {
    lines.push(...(await scoped(() => ROWS[name]({ size: (full, quick) => (values.quick ? quick : full) }))));
  } catch (error) {
    // The other rows are still worth their minutes.
    console.error(error);
    lines.push({ measure: name, crew: 'could not be measured', holds: false });
    process.exitCode = 1;
  }
  console.error(`${name}: ${Math.round((Date.now() - startedAt) / 1000)} s`);
}
const parts = { machine, ...tablesOf(lines) };
console.log(Object.values(parts).join('\n\n'));
if (values.write) await writeToDocs(parts);

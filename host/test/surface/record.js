// Brings fixtures/surface up to date. Run it with `npm run record:surface`.
import { parseArgs } from 'node:util';
import { currentSurface, record, SNAPSHOT } from './snapshot.js';

const { unreleased } = parseArgs({ options: { unreleased: { type: 'boolean' } } }).values;
const { breaks, isRecorded } = record(SNAPSHOT, currentSurface(), unreleased);
for (const line of breaks) console.error(line);
if (isRecorded) console.log('Recorded the public surface in fixtures/surface.');
else {
  console.error('\nNothing was recorded: that would break programs. If nothing is released yet, pass --unreleased.');
  process.exitCode = 1;
}

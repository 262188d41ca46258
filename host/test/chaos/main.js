// `npm run chaos -- [--seed N] [--kills N]`: kills Crew's processes at random while it works, then audits what is left.
import { parseArgs } from 'node:util';
import { sandbox } from '../support/sandbox.js';
import { runChaos } from './chaos.js';

const options = { seed: { type: 'string', default: '1' }, kills: { type: 'string', default: '1000' } };
const { values } = parseArgs({ options });
const [seed, kills] = [Number(values.seed), Number(values.kills)];
if (!Number.isInteger(seed) || !Number.isInteger(kills) || kills < 1) {
  console.error('--seed and --kills must be whole numbers, and --kills at least 1');
  process.exit(2);
}

const box = await sandbox();
const onKill = (count) => count % 50 === 0 && console.error(`${count} of ${kills} kills`);
const { counts, violations } = await runChaos(box, { seed, kills, onKill });
console.log(JSON.stringify({ seed, ...counts, violations }, null, 2));
if (violations.length === 0) await box.dispose();
else console.error(`Its files are kept in ${box.root}.`);
process.exit(violations.length === 0 ? 0 : 1);

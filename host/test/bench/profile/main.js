// `npm run bench:profile -- [--write]`: where the time and memory of the missed targets go. See docs/performance.md.
import { parseArgs } from 'node:util';
import { cleanUpAll } from '../support/cleanup.js';
import { describeMachine, layOut, writeToDocs } from '../support/report.js';
import { shares } from './shares.js';
import { steps } from './steps.js';

const { values } = parseArgs({ options: { write: { type: 'boolean' } } });
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void cleanUpAll().then(() => process.exit(1)));

const report = [describeMachine('bench:profile'), layOut(await steps()), layOut(await shares())].join('\n\n');
console.log(report);
if (values.write) await writeToDocs('profile', report);

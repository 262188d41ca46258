// Costs that have no target: the process that a vendor starts for each hook call, and `crewd adapters`.
import { join } from 'node:path';
import { CREWD } from '../support/sandbox.js';
import { scopedSandbox } from './support/cleanup.js';
import { medians, ms, runToEnd, timed } from './support/figures.js';
import { standInSandbox } from './support/stand-ins.js';

export async function extras({ size }) {
  const box = await standInSandbox();
  await box.idleRun();
  const [{ HOOK, SESSION }] = box.logged('env');
  const payload = JSON.stringify({ path: join(box.home, `${SESSION}.jsonl`) });
  const timer = (command) => () => timed(() => runToEnd(['sh', '-c', command], box, payload));
  const { floor, crew } = await medians(size(41, 11), { floor: timer('true'), crew: timer(`${HOOK} notify start`) });
  const plain = await scopedSandbox();
  return [
    { measure: 'One hook call, against an empty hook', floor: ms(floor), crew: ms(crew) },
    { measure: '`crewd adapters`', crew: ms(await timed(() => runToEnd([...CREWD, 'adapters'], plain))) },
  ];
}

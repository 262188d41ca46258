// What a short command costs, from its start to its end, with the daemon up.
import { CREWD } from '../support/sandbox.js';
import { count, medians, ms, runToEnd, timed } from './support/figures.js';
import { sandboxWithHistory } from './support/history.js';

export async function commands({ size }) {
  const [few, many] = [await sandboxWithHistory(20), await sandboxWithHistory(10_000)];
  for (const box of [few, many]) await box.connect();
  const timer = (box, command) => () => timed(() => runToEnd(command, box));
  const runs = (box) => ({ [`\`crewd runs\`, ${count(box.runIds.length)} runs`]: timer(box, [...CREWD, 'runs']) });
  const elapsed = await medians(size(21, 7), {
    '`node -e 0`': timer(few, [process.execPath, '-e', '0']),
    ...runs(few),
    ...runs(many),
  });
  return Object.entries(elapsed).map(([measure, value]) => ({ measure, crew: ms(value) }));
}

// What a short command costs, from its start to its end, with the daemon up.
import { CREWD } from '../support/sandbox.js';
import { count, medians, ms, runToEnd, timed, times } from './support/figures.js';
import { sandboxWithHistory } from './support/history.js';

export async function commands({ size }) {
  const [few, many, most] = [
    await sandboxWithHistory(20),
    await sandboxWithHistory(1_000),
    await sandboxWithHistory(10_000),
  ];
  for (const box of [few, many, most]) await box.connect();
  const timer = (box, command) => () => timed(() => runToEnd(command, box));
  const runs = (box) => ({ [`\`crewd runs\`, ${count(box.runIds.length)} runs`]: timer(box, [...CREWD, 'runs']) });
  const { node, ...crew } = await medians(size(21, 7), {
    node: timer(few, [process.execPath, '-e', '0']),
    '`crewd status`': timer(many, [...CREWD, 'status']),
    ...runs(few),
    ...runs(many),
    ...runs(most),
  });
  return Object.entries(crew).map(([measure, elapsed]) => ({
    measure,
    floor: ms(node),
    crew: `${ms(elapsed)} (${times(elapsed / node)})`,
  }));
}

import { once } from 'node:events';
import { join } from 'node:path';
import type { Sandbox } from '../sandbox/sandbox.js';
import { CHECK, storyFor } from './story.js';
import type { DemoAdapter } from './story.js';

/** Acts as the user: runs the demo's commands, and shows them. Rejects if the plan does not land. */
export async function walkThrough(sandbox: Sandbox, adapters: DemoAdapter[]): Promise<void> {
  const { plan, script } = storyFor(adapters);
  const config = JSON.stringify({ verify: { command: CHECK } });
  sandbox.model.script = script;
  sandbox.write(join(sandbox.env.HOME!, '.omp/crew.json'), config);
  sandbox.write('units.yaml', plan);
  if (adapters.length === 1) console.log('With a second vendor installed, the demo also shows a quota running out.');
  console.log(`\n$ cat ~/.omp/crew.json\n${config}\n\n$ cat units.yaml\n${plan}\n$ crewd plan run units.yaml`);

  // Pipes the output, so that each step stays on the screen as a line. On a terminal it would be a live table.
  const command = sandbox.start(['plan', 'run', 'units.yaml'], { stdio: ['ignore', 'pipe', 'pipe'] });
  for (const stream of [command.stdout!, command.stderr!]) stream.pipe(process.stdout, { end: false });
  const [status] = (await once(command, 'close')) as [number | null];
  if (status !== 0) throw new Error('The plan did not land.');

  const log = ['log', '--reverse', '--oneline', '--stat', 'main..crew/units'];
  console.log(`\n$ git ${log.join(' ')}\n${sandbox.git(...log).trimEnd()}`);
}

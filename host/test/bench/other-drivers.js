// A first answer and a follow-up from Claude Code: through Crew, its own print mode, and acpx over its ACP bridge.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findProgram } from '../../dist/system/commands.js';
import { CREWD, ROOT } from '../support/sandbox.js';
import { defer } from './support/cleanup.js';
import { against, medians, now, runToEnd } from './support/figures.js';
import { vendorSandbox, whenPrinted } from './support/vendors.js';

const PINNED = join(ROOT, 'fixtures/baselines/node_modules/.bin');
const ACPX = [join(PINNED, 'acpx'), '--agent', join(PINNED, 'claude-agent-acp'), '--approve-all', '--format', 'quiet'];
const REST_MS = 1_500;

export async function otherDrivers({ size }) {
  const box = await vendorSandbox('claude');
  // All three then run the same Claude Code.
  box.env.CLAUDE_CODE_EXECUTABLE = findProgram('claude', box.env.PATH, '/');
  await box.connect();
  const timer = (command) => async () => {
    await sleep(REST_MS);
    const [turn, startedAt] = [box.newTurn(), now()];
    return (await whenPrinted(box, [...command, turn.prompt], turn)) - startedAt;
  };
  const first = await medians(size(7, 3), { crew: timer([...CREWD, 'run', 'claude']), acpx: timer([...ACPX, 'exec']) });

  const session = randomUUID();
  await timer([...CREWD, 'run', 'claude', '--keep', '--name', 'kept'])();
  await timer(['claude', '--session-id', session, '-p'])();
  await runToEnd([...ACPX, 'sessions', 'new'], box);
  defer(() => runToEnd([...ACPX, 'sessions', 'close'], box));
  const next = await medians(size(7, 3), {
    crew: timer([...CREWD, 'send', '--wait', 'kept']),
    print: timer(['claude', '--resume', session, '-p']),
    acpx: timer([...ACPX, 'prompt']),
  });
  return [
    against('A first answer from Claude Code', { baseline: first.acpx, of: 'acpx', crew: first.crew, most: 1 }),
    against('A follow-up on Claude Code', { baseline: next.acpx, of: 'acpx', crew: next.crew, most: 1 }),
    against('A follow-up on Claude Code', {
      baseline: next.print,
      of: '`claude -p --resume`',
      crew: next.crew,
      most: 0.5,
    }),
  ];
}

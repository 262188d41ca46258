import { CLIENT } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';
import { withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';

function clean(invocation: Invocation): Promise<void> {
  return withDaemon(invocation, async (client) => {
    const result = await client.call('retention/clean', {});
    invocation.report(result, `pruned ${result.runsPruned} runs and ${result.deletedEvents} events`);
  });
}

export const RETENTION_COMMANDS: Command[] = [
  {
    usage: 'clean',
    summary: 'Delete the ended runs that the retention settings no longer keep',
    flags: CLIENT,
    examples: ['crewd clean'],
    load: () => clean,
  },
];

import { CLIENT } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';
import { withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';

function clean(invocation: Invocation): Promise<void> {
  return withDaemon(invocation, async (client) => {
    const result = await client.call('retention/clean', {});
    const { runsPruned, deletedEvents, cacheBytesFreed } = result;
    const cache = cacheBytesFreed ? `, and emptied ${Math.ceil(cacheBytesFreed / 1024 ** 2)} MiB of cache` : '';
    invocation.report(result, `pruned ${runsPruned} runs and ${deletedEvents} events${cache}`);
  });
}

export const RETENTION_COMMANDS: Command[] = [
  {
    usage: 'clean',
    summary: 'Delete the ended runs that the retention settings no longer keep, and the cache of prepare steps',
    flags: CLIENT,
    examples: ['crewd clean'],
    load: () => clean,
  },
];

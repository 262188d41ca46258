import { withDaemon } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';

export function clean(invocation: Invocation): Promise<void> {
  return withDaemon(invocation, async (client) => {
    const result = await client.call('retention/clean', {});
    invocation.report(result, `pruned ${result.runsPruned} runs and ${result.deletedEvents} events`);
  });
}

import type { ResilientClient } from '../client/resilient-client.js';

const asked = new WeakSet<ResilientClient>();

/**
 * What was owed before this leader came, the first time that it asks. Ids only: a worker's words must not reach the
 * leader in its user's role.
 */
export async function catchUp(client: ResilientClient): Promise<string | undefined> {
  if (asked.has(client)) return undefined;
  await client.connection();
  asked.add(client);
  // The inbox still has it all, so a failure here must not fail the leader's own call.
  const { items, omitted } = await client.call('inbox/catchUp', {}).catch(() => ({ items: [], omitted: 0 }));
  if (items.length === 0) return undefined;
  return [
    `Crew's inbox holds ${items.length + omitted} from before. crew_task op "inbox" says what each needs.`,
    ...items.map(({ kind, id, runId }) => `- ${kind}${id === runId ? '' : ` ${id}`} of run ${runId}`),
    ...(omitted > 0 ? [`- and ${omitted} more`] : []),
  ].join('\n');
}

import { ageOf } from '@crewd/protocol';
import type { InboxItem, Result } from '@crewd/protocol';
import { theOne, withDaemon } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { oneLine, shortId, tell } from '../output.js';

function word({ id, kind, runId, since, detail, commands, repository }: InboxItem): string {
  const subject = `${kind}${id === runId ? '' : ` ${shortId(id)}`} of run ${shortId(runId)}`;
  const lines = [`${subject}${repository ? ` in ${repository}` : ''}, ${ageOf(since)} old`, oneLine(detail, Infinity)];
  return [...lines, commands.map((command) => `\`${command}\``).join(' or ')].join('\n  ');
}

async function read(invocation: Invocation): Promise<Result<'inbox/list'>> {
  if (!invocation.coversAll) return withDaemon(invocation, (client) => client.call('inbox/list', {}));
  const { everyInbox } = await import('../../delegation/survey.js');
  return { ...everyInbox(invocation.stateRoot), omitted: 0 };
}

export async function inbox(invocation: Invocation): Promise<number> {
  const result = await read(invocation);
  const { items, omitted, unread } = result;
  const entries = [...items.map(word), ...(omitted > 0 ? [`and ${omitted} newer ones`] : [])];
  invocation.report(result, entries.join('\n') || (unread.length > 0 ? 'Nothing was found.' : 'Nothing is owed.'));
  for (const cause of unread) tell(`crewd: not read: ${cause}`, 'red');
  return unread.length > 0 ? 1 : 0;
}

export function dismiss(invocation: Invocation): Promise<void> {
  return withDaemon(invocation, async (client) => {
    const { id } = theOne((await client.call('inbox/list', {})).items, invocation.args[0]!, 'inbox item');
    const dismissed = await client.call('inbox/dismiss', { id });
    invocation.report(dismissed, `dismissed ${dismissed.kind} ${shortId(id)}`);
  });
}

import { inWords } from '@crewd/protocol';
import { ALL, CLIENT } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';
import { findByIdPrefix, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { shortId } from '../../system/text.js';

function dismiss(invocation: Invocation): Promise<void> {
  return withDaemon(invocation, async (client) => {
    const [{ items }, given] = [await client.call('inbox/list', {}), invocation.args[0]!];
    const named = items.filter(({ name }) => name === given);
    const { id } =
      named.length === 1
        ? named[0]!
        : (named.find((item) => item.id === item.runId) ?? findByIdPrefix(items, given, 'inbox item'));
    const dismissed = await client.call('inbox/dismiss', { id });
    invocation.report(dismissed, `dismissed ${inWords(dismissed.kind)} ${shortId(id)}`);
  });
}

export const INBOX_COMMANDS: Command[] = [
  {
    usage: 'inbox',
    summary: 'List everything that waits for you, each with the command that settles it',
    flags: [ALL, ...CLIENT],
    examples: ['crewd inbox --all'],
    load: async () => (await import('./listing.js')).inbox,
  },
  {
    usage: 'dismiss <id>',
    summary: 'Take an item that needs no decision, such as a report or a failed landing, out of the inbox',
    flags: CLIENT,
    examples: ['crewd dismiss 9c1e'],
    load: () => dismiss,
  },
];

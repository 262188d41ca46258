import { ageOf } from '@crewd/protocol';
import type { InboxItem, Result } from '@crewd/protocol';
import { ALL, CLIENT } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';
import { callerEnv, findByIdPrefix, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { ifSupported } from '../../core/commands/older-daemon.js';
import { oneLine, tell } from '../../core/commands/output.js';
import { shortId } from '../../system/text.js';

function describeItem({ id, kind, runId, since, detail, commands, repository }: InboxItem): string {
  const subject = `${kind}${id === runId ? '' : ` ${shortId(id)}`} of run ${shortId(runId)}`;
  const lines = [`${subject}${repository ? ` in ${repository}` : ''}, ${ageOf(since)} old`, oneLine(detail, Infinity)];
  return [...lines, commands.map((command) => `\`${command}\``).join(' or ')].join('\n  ');
}

async function read(invocation: Invocation): Promise<Result<'inbox/list'>> {
  if (!invocation.coversAll) {
    return withDaemon(invocation, async (client) => {
      const refreshed = await ifSupported(client.call('branch/refresh', { callerEnv: callerEnv() }));
      for (const warning of refreshed?.warnings ?? []) tell(`crewd: ${warning}`, 'yellow');
      return client.call('inbox/list', {});
    });
  }
  const { everyInbox } = await import('./inbox.js');
  return { ...everyInbox(await invocation.host.features(), invocation.stateRoot, Date.now()), omitted: 0 };
}

async function inbox(invocation: Invocation): Promise<number> {
  const result = await read(invocation);
  const { items, omitted, unread } = result;
  const entries = [...items.map(describeItem), ...(omitted > 0 ? [`and ${omitted} newer ones`] : [])];
  return invocation.reportAll(
    result,
    entries.join('\n') || (unread.length > 0 ? 'Nothing was found.' : 'Nothing is owed.'),
  );
}

function dismiss(invocation: Invocation): Promise<void> {
  return withDaemon(invocation, async (client) => {
    const { id } = findByIdPrefix((await client.call('inbox/list', {})).items, invocation.args[0]!, 'inbox item');
    const dismissed = await client.call('inbox/dismiss', { id });
    invocation.report(dismissed, `dismissed ${dismissed.kind} ${shortId(id)}`);
  });
}

export const INBOX_COMMANDS: Command[] = [
  {
    usage: 'inbox',
    summary: 'List everything that waits for you, each with the command that settles it',
    flags: [ALL, ...CLIENT],
    examples: ['crewd inbox --all'],
    load: () => inbox,
  },
  {
    usage: 'dismiss <id>',
    summary: 'Take an item that needs no decision, such as a report or a failed landing, out of the inbox',
    flags: CLIENT,
    examples: ['crewd dismiss 9c1e'],
    load: () => dismiss,
  },
];

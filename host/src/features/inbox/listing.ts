import { ageOf, inWords, labelOf, NIL_ID } from '@crewd/protocol';
import type { InboxItem, Result } from '@crewd/protocol';
import { fit, terminalColumns } from '../../core/commands/columns.js';
import { callerEnv, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { ifSupported } from '../../core/commands/older-daemon.js';
import { hanging, oneLine, warn } from '../../core/commands/output.js';
import { eitherCommand, shortId } from '../../system/text.js';

function describeItem({ id, kind, runId, since, detail, commands, repository, ...run }: InboxItem): string {
  const ofRun = `${id === runId ? '' : ` ${shortId(id)}`} of run ${shortId(runId)}${run.machine ? ` on ${run.machine}` : ''}`;
  const subject = `${inWords(kind)}${runId === NIL_ID || id === run.taskId ? '' : ofRun}`;
  const heading = `${subject}${repository ? ` in ${repository}` : ''}, ${ageOf(since)} old${labelOf(run) && ` (${labelOf(run)})`}`;
  const isWide = `  ${eitherCommand(commands)}`.length > terminalColumns();
  return [
    fit(oneLine(heading, Infinity), terminalColumns()),
    kind === 'approval' ? hanging(detail, 2) : oneLine(detail, Infinity),
    eitherCommand(commands, isWide ? '\n  ' : ' '),
  ].join('\n  ');
}

async function read(invocation: Invocation): Promise<Result<'inbox/list'>> {
  if (!invocation.coversAll) {
    return withDaemon(invocation, async (client) => {
      const refreshed = await ifSupported(client.call('branch/refresh', { callerEnv: callerEnv() }));
      warn(refreshed?.warnings);
      return client.call('inbox/list', {});
    });
  }
  const { everyInbox } = await import('./inbox.js');
  return { ...everyInbox(await invocation.host.features(), invocation.stateRoot, Date.now()), omitted: 0 };
}

export async function inbox(invocation: Invocation): Promise<number> {
  const result = await read(invocation);
  const { items, omitted, unread } = result;
  const entries = [...items.map(describeItem), ...(omitted > 0 ? [`and ${omitted} newer ones`] : [])];
  return invocation.reportAll(
    result,
    entries.join('\n') || (unread.length > 0 ? 'Nothing was found.' : 'Nothing is owed.'),
  );
}

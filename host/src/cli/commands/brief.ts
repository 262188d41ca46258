import type { BriefStanding, Result } from '@crewd/protocol';
import { withTask } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { print, printJson, shortId, table } from '../output.js';
import { promptText } from '../prompt-text.js';

const NOTICE_WORDING: Record<NonNullable<BriefStanding['deliveryState']>, string> = {
  recorded: 'its notice waits for a safe moment',
  sent: 'its notice is being delivered',
  acknowledged: 'it got the notice, and has not adopted the revision',
  unknown: 'its notice may not have arrived',
  failed: 'its notice did not arrive',
};

function word({ revision, sha256, runs }: Result<'brief/status'>, suffix: string = ''): string {
  const rows = runs.map(({ runId, status, adoptedRevision, deliveryState, reason }) => [
    shortId(runId),
    status,
    String(adoptedRevision ?? 'none'),
    reason ?? (deliveryState ? NOTICE_WORDING[deliveryState] : ''),
  ]);
  const listing =
    rows.length > 0 ? table([['RUN', 'STATUS', 'ADOPTED', 'NOTE'], ...rows]) : 'The task has no open run.';
  return `revision ${revision} (sha256 ${shortId(sha256)})${suffix}\n${listing}`;
}

export function show(invocation: Invocation): Promise<void> {
  const revision = invocation.whole('--revision', 1);
  return withTask(invocation, async (client, taskId) => {
    const brief = await client.call('brief/get', { taskId, revision });
    if (invocation.has('--json')) printJson(brief);
    // A file or a pipe gets the exact text, to edit and hand back.
    else if (process.stdout.isTTY) print(brief.text.trimEnd());
    else process.stdout.write(brief.text);
  });
}

export async function revise(invocation: Invocation): Promise<void> {
  const text = await promptText(invocation, '--file');
  await withTask(invocation, async (client, taskId) => {
    const revised = await client.call('brief/revise', { taskId, text });
    invocation.report(revised, word(revised, revised.changed ? '' : ' already has that text'));
  });
}

export function showStatus(invocation: Invocation): Promise<void> {
  return withTask(invocation, async (client, taskId) => {
    const standing = await client.call('brief/status', { taskId });
    invocation.report(standing, word(standing));
  });
}

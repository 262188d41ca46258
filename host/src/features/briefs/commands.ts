import type { BriefStanding, Result } from '@crewd/protocol';
import { CLIENT, TEXT_FILE } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';
import { withTask } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { print, printJson, table, write } from '../../core/commands/output.js';
import { promptText } from '../../core/commands/prompt-text.js';
import { shortId } from '../../system/text.js';

const NOTICE_WORDING: Record<NonNullable<BriefStanding['deliveryState']>, string> = {
  recorded: 'its notice waits for a safe moment',
  sent: 'its notice is being delivered',
  acknowledged: 'it got the notice, and has not adopted the revision',
  unknown: 'its notice may not have arrived',
  failed: 'its notice did not arrive',
};

function describeStatus({ revision, sha256, runs }: Result<'brief/status'>, suffix: string = ''): string {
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

function show(invocation: Invocation): Promise<void> {
  const revision = invocation.whole('--revision', 1);
  return withTask(invocation, async (client, taskId) => {
    const brief = await client.call('brief/get', { taskId, revision });
    if (invocation.has('--json')) printJson(brief);
    // A file or a pipe gets the exact text, to edit and hand back.
    else if (process.stdout.isTTY) print(brief.text.trimEnd());
    else write(brief.text);
  });
}

async function revise(invocation: Invocation): Promise<void> {
  const text = await promptText(invocation, '--file');
  await withTask(invocation, async (client, taskId) => {
    const revised = await client.call('brief/revise', { taskId, text });
    invocation.report(revised, describeStatus(revised, revised.changed ? '' : ' already has that text'));
  });
}

function showStatus(invocation: Invocation): Promise<void> {
  return withTask(invocation, async (client, taskId) => {
    const status = await client.call('brief/status', { taskId });
    invocation.report(status, describeStatus(status));
  });
}

function context(invocation: Invocation): Promise<void> {
  const request = {
    role: invocation.choice('--role', ['worker', 'reviewer', 'leader']),
    since: invocation.text('--since'),
    maxChars: invocation.whole('--max-chars', 0),
  };
  return withTask(invocation, async (client, taskId) => {
    const view = await client.call('task/context', { taskId, ...request });
    invocation.report(view, view.text);
  });
}

async function note(invocation: Invocation): Promise<void> {
  const text = await promptText(invocation, '--file');
  await withTask(invocation, async (client, taskId) => {
    invocation.report(await client.call('task/note', { taskId, text }), `noted on task ${shortId(taskId)}`);
  });
}

export const BRIEF_COMMANDS: Command[] = [
  {
    usage: 'brief show <task>',
    summary: "Print a task's brief",
    flags: [['--revision <number>', 'Which revision, from 1 (default: the latest)'], ...CLIENT],
    examples: ['crewd brief show 3f2a > brief.md'],
    load: () => show,
  },
  {
    usage: 'brief revise <task> [text]',
    summary: "Replace a task's brief with a new revision, and tell its live workers",
    flags: [TEXT_FILE, ...CLIENT],
    examples: ['crewd brief revise 3f2a --file brief.md'],
    load: () => revise,
  },
  {
    usage: 'brief status <task>',
    summary: 'Say which workers have adopted the latest revision',
    flags: CLIENT,
    examples: ['crewd brief status 3f2a'],
    load: () => showStatus,
  },
  {
    usage: 'context <task>',
    summary: 'Print a short view of a task, which names every open decision',
    flags: [
      ['--role <role>', 'Whose view: leader (default), worker or reviewer', ['leader', 'worker', 'reviewer']],
      ['--since <cursor>', 'Only what has changed since the view that gave this cursor'],
      ['--max-chars <number>', 'The most to print, apart from the ids of open decisions (default: 3400); 0 for all'],
      ...CLIENT,
    ],
    examples: ['crewd context 3f2a --role reviewer'],
    load: () => context,
  },
  {
    usage: 'note <task> [text]',
    summary: 'Add a note to a task, for whoever reads its context',
    flags: [TEXT_FILE, ...CLIENT],
    examples: ['crewd note 3f2a "The migration must stay reversible"'],
    load: () => note,
  },
];

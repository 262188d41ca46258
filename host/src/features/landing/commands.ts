import { once } from 'node:events';
import { StringDecoder } from 'node:string_decoder';
import { RpcError } from '@crewd/protocol';
import type { Result } from '@crewd/protocol';
import { CLIENT, MESSAGE } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';
import { callerEnv, leaseOf, withRun } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { output, print, printJson, table, tell, warn, write } from '../../core/commands/output.js';
import { shortId, showControls } from '../../system/text.js';
import { describeVerification } from './wording.js';

export { describeLanding, describeVerification } from './wording.js';

function warnOfOmitted(omitted: string[]): void {
  if (omitted.length > 0) tell(`crewd: left out, because git cannot record them here: ${omitted.join(', ')}`, 'yellow');
}

function describeFiles({ files = [], summary }: Result<'workspace/inspect'>): string {
  const rows = files.map(({ path, oldPath, status, insertions, deletions }) => [
    status,
    insertions === null ? 'binary' : `+${insertions} -${deletions}`,
    `${oldPath === undefined ? '' : `${oldPath} => `}${path}`.replaceAll('\n', '\\n'),
  ]);
  const unlisted = Number.parseInt(summary) - files.length;
  return [table(rows), unlisted > 0 && `and ${unlisted} more`, summary].filter(Boolean).join('\n');
}

function diff(invocation: Invocation): Promise<void> {
  return withRun(invocation, async (client, runId) => {
    const inspection = await client.call('workspace/inspect', { leaseId: await leaseOf(client, runId) });
    warnOfOmitted(inspection.omitted);
    warn(inspection.warnings);
    if (invocation.has('--json')) return printJson(inspection);
    if (invocation.has('--stat')) return print(describeFiles(inspection));
    const decoder = new StringDecoder();
    for (let offset: number | null = 0; offset !== null && !output.failure;) {
      const piece: Result<'artifact/fetch'> = await client.call('artifact/fetch', {
        artifactId: inspection.patchArtifactId,
        offset,
      });
      const bytes = Buffer.from(piece.contentBase64, 'base64');
      // A file or a pipe gets the exact bytes, for `git apply`.
      write(process.stdout.isTTY ? showControls(decoder.write(bytes)) : bytes);
      if (process.stdout.writableNeedDrain) await once(process.stdout, 'drain').catch(() => undefined);
      offset = piece.nextOffset;
    }
    tell(inspection.summary, 'dim');
  });
}

function merge(invocation: Invocation): Promise<number> {
  return withRun(invocation, async (client, runId) => {
    const result = await client.call('workspace/merge', { runId, force: invocation.has('--force') });
    warn(result.warnings);
    warnOfOmitted(result.omitted);
    if (result.success) {
      const isNew = result.summary !== 'no changes' || result.omitted.length > 0;
      invocation.report(
        result,
        `merged run ${shortId(runId)}: ${result.summary}${isNew ? '' : '; your checkout has all that it did'}`,
      );
      return 0;
    }
    const cause = `nothing was merged, because these conflict:\n  ${result.conflicts.join('\n  ')}`;
    const remedy = `Change them on either side and merge again, or apply \`crewd diff ${shortId(runId)}\` by hand.`;
    return invocation.reportFailure(result, new RpcError('merge_conflict', cause, remedy));
  });
}

function verify(invocation: Invocation): Promise<number> {
  const current = invocation.has('--current');
  return withRun(invocation, async (client, runId) => {
    const started = await client.call('workspace/verify', { runId, current, timeoutMs: 0, callerEnv: callerEnv() });
    const { verificationId, command, reportId } = started;
    tell(
      `running \`${command}\` on ${reportId ? `the files of report ${shortId(reportId)}` : "the run's files"}`,
      'dim',
    );
    const ended = await client.callUntilAnswered('workspace/verify', () => ({ runId, verificationId }));
    if (ended.log.trim() !== '' && !invocation.has('--json')) tell(ended.log.trimEnd(), 'dim');
    const verdict = describeVerification(ended);
    if (ended.state === 'passed' && !ended.stale) {
      invocation.report(ended, verdict);
      return 0;
    }
    const again = `\`crewd verify ${shortId(runId)} --current\` verifies the files as they are now.`;
    const cause =
      ended.state === 'passed'
        ? 'the files have changed since'
        : `the verification ${ended.state === 'failed' ? 'failed' : 'was interrupted'}`;
    return invocation.reportFailure(ended, new RpcError('unverified', cause, again), verdict);
  });
}

export const LANDING_COMMANDS: Command[] = [
  {
    usage: 'diff <run>',
    summary: 'Print everything that a run did in its workspace, as a patch',
    flags: [['--stat', 'Only list the files, with the lines added and removed'], ...CLIENT],
    examples: ['crewd diff 3f2a --stat', 'crewd diff 3f2a > work.patch'],
    load: () => diff,
  },
  {
    usage: 'verify <run>',
    summary: 'Run verify.command in a fresh checkout of the files that a run reported on',
    flags: [['--current', 'Of its files as they are now, even if it has filed a report'], ...CLIENT],
    examples: ['crewd verify 3f2a --current'],
    load: () => verify,
  },
  {
    usage: 'merge <run>',
    summary: "Apply a run's work to your checkout's files; a conflict changes nothing",
    flags: [['--force', 'Even if verify.command has not passed on it, or it has conflict markers'], ...CLIENT],
    examples: ['crewd merge 3f2a'],
    load: () => merge,
  },
  {
    usage: 'land <...runs>',
    summary: "Commit runs' work to a branch, each only once verify.command has passed on the result",
    flags: [
      ['--onto <branch>', 'The branch (default: the one that was checked out when the run started)'],
      MESSAGE,
      ['--squash', 'Make one commit of each run'],
      ['--send-back', 'Return a conflict or a failed check to the worker, and land its answer'],
      ['--keep', 'Leave a landed run open, and its workspace there'],
      ['--detach', 'Queue the runs, without waiting'],
      ['--cancel', 'Take the runs out of the queue'],
      ...CLIENT,
    ],
    examples: ['crewd land 3f2a 9c1e --send-back', 'crewd land 3f2a --onto release --squash -m "Fix the parser"'],
    load: async () => (await import('./land-command.js')).land,
  },
];

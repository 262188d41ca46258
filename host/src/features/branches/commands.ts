import type { Branch } from '@crewd/protocol';
import { CLIENT, MESSAGE } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';
import { shortId } from '../../system/text.js';

export function describeBranch({ runId, name, commit, pushed, pullRequest, isSettled }: Branch): string {
  const offer =
    pullRequest?.state === 'merged' && !isSettled
      ? `, so \`crewd release ${shortId(runId)}\` can remove its workspace`
      : '';
  const push = pushed && `pushed to ${pushed.remote}${pushed.commit === commit ? '' : ' before its latest commit'}`;
  return [
    name,
    push ?? 'not pushed',
    ...(pullRequest ? [`${pullRequest.url} is ${pullRequest.state}${offer}`] : []),
  ].join('; ');
}

export const BRANCH_COMMANDS: Command[] = [
  {
    usage: 'branch <run> [name]',
    summary: "Commit a run's work to a branch of its own, or add what is new to that",
    flags: [
      MESSAGE,
      ['--push', 'Push the branch, with your git and credentials'],
      ['--pr', 'Push the branch, and open a pull request with your gh'],
      ...CLIENT,
    ],
    examples: ['crewd branch 3f2a fix-parser --pr'],
    load: async () => (await import('./branch-command.js')).branch,
  },
];

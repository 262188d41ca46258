// State is kept by the repository's path, so a repository that has been moved leaves its runs behind.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { isCheckout } from '@crewd/protocol';
import type { Lease, RuntimePaths } from '@crewd/protocol';
import { shellQuote } from '../../system/commands.js';
import { shortId } from '../../system/text.js';
import { listRepositories, readJournal } from '../journal/all-repositories.js';
import { commonDirectoryOf, isDisconnected } from './git-directories.js';

/** How many missing repositories are named, of those that may or may not be this one. */
const MAX_GUESSES = 3;

function hasLostWorkspaces({ repository, workspaces }: RuntimePaths): boolean {
  return (
    existsSync(workspaces) && readdirSync(workspaces).some((name) => isDisconnected(join(workspaces, name), repository))
  );
}

/** Builds the commands that apply a workspace's changes to the checkout that they are run in. */
function recoveryOf({ runId, path, baseRevision }: Lease): string {
  const git = `git -C ${shellQuote(path)}`;
  const patch = `${git} diff-index --cached --binary ${baseRevision}`;
  return `  run ${shortId(runId)}: git worktree repair && ${git} add --all && ${patch} | git apply`;
}

function describeMove(former: RuntimePaths, leases: Lease[]): string {
  const old = shellQuote(former.repository);
  return [
    `This repository was at ${former.repository}, and its runs from then are kept under that path: ` +
      `\`crewd runs --repo ${old}\`.`,
    `Their workspaces are in ${former.workspaces}.`,
    'To merge or release them, move the repository back and run `git worktree repair` in it.',
    "Or apply a run's changes, from the top of this checkout:",
    ...leases.map(recoveryOf),
  ].join('\n');
}

/**
 * Gives a note on each former path whose workspaces git has on record here. If the person is looking for runs, it also
 * names the missing repositories that left no such sign.
 */
export function describeFormerPaths(paths: RuntimePaths, isLookingForRuns: boolean): string[] {
  const common = commonDirectoryOf(paths.repository);
  const isOfHere = ({ leaseId, path, baseRevision }: Lease): boolean =>
    common !== undefined && baseRevision !== null && isCheckout(path) && existsSync(join(common, 'worktrees', leaseId));
  const [notes, guesses]: [string[], string[]] = [[], []];
  for (const other of listRepositories(paths.stateRoot).known) {
    try {
      const isMissing = !existsSync(other.repository);
      if (other.directory === paths.directory || !(isMissing || hasLostWorkspaces(other))) continue;
      const leases = readJournal(other, (records) => records.leases.all({ state: { not: 'released' } })).filter(
        isOfHere,
      );
      if (leases.length > 0) notes.push(describeMove(other, leases));
      else if (isMissing && isLookingForRuns && readJournal(other, (records) => records.runs.all()).length > 0)
        guesses.push(
          `If this repository was at ${other.repository}, \`crewd runs --repo ${shellQuote(other.repository)}\` lists its runs.`,
        );
    } catch {
      // Another repository's unreadable state must not fail a command here. `crewd runs --all` reports it.
    }
  }
  if (notes.length > 0) return notes;
  if (guesses.length <= MAX_GUESSES) return guesses;
  return ['If this repository has been moved, `crewd runs --all` lists the runs of its former path.'];
}

// Moves commits between this repository and a machine's copy, as packs. No ref, hook or remote of either takes part.
import { existsSync, readFileSync } from 'node:fs';
import { LIMITS, RpcError } from '@crewd/protocol';
import type { LinkWork } from '@crewd/protocol';
import { Git, gitFailure, linesOf } from '../../core/workspaces/git.js';
import { entriesIn, SUBMODULE_MODE } from '../../core/workspaces/tree-merge.js';
import { Link } from './link.js';
import { unreachable } from './route.js';
import { describeEnding } from './shell.js';

/** How many of the commits that a machine has are remembered. The latest are the ones that new work builds on. */
const HELD_COMMITS = 32;
const PACK = 'pack-objects --revs --thin --stdout --delta-base-offset -q';

function remember({ held }: Link, commit: string): void {
  held.delete(commit);
  held.add(commit);
  if (held.size > HELD_COMMITS) held.delete(held.values().next().value!);
}

async function presentAmong(git: Git, commits: string[]): Promise<string[]> {
  const input = Buffer.from(commits.map((commit) => `${commit}\n`).join(''));
  const found = await git.with({ GIT_NO_LAZY_FETCH: '1' }).bytes(['cat-file', '--batch-check=%(objectname)'], input);
  return linesOf(found).filter((line) => !line.endsWith(' missing'));
}

/** The commands that tell the copy where the history of a shallow clone ends. */
async function shallowScript(git: Git): Promise<string> {
  const file = await git.pathOf('shallow');
  const ends = existsSync(file) ? linesOf(readFileSync(file)).filter((line) => /^[0-9a-f]+$/.test(line)) : [];
  const add = 'grep -qs $end .git/shallow || echo $end >>.git/shallow';
  return ends.length > 0 ? `for end in ${ends.join(' ')}; do ${add}; done\n` : '';
}

/** Sends commits with as much of their history as the machine lacks. */
export function sendCommits(git: Git, link: Link, commits: string[], signal?: AbortSignal): Promise<void> {
  return link.sending.run(async () => {
    const wanted = commits.filter((commit) => !link.held.has(commit));
    if (wanted.length === 0) return;
    const held = await presentAmong(git, [...link.held]);
    const shell = await link.shell(
      `${await shallowScript(git)}git index-pack --stdin --fix-thin >/dev/null || echo refused`,
      signal,
    );
    let isRefused = false;
    shell.output.on('data', () => (isRefused = true));
    const [args, revisions] = [PACK.split(' '), [...wanted, ...held.map((commit) => `^${commit}`)]];
    // git is ended by a signal if the link is cut, and the shell then says why.
    const packed = await git
      .attempt(args, Buffer.from(`${revisions.join('\n')}\n`), shell.input)
      .catch(() => undefined);
    shell.input.end();
    const ending = await shell.ended;
    if (packed && packed.status !== 0 && !/broken pipe|write error|reset by peer/i.test(packed.stderr))
      throw gitFailure(args, packed);
    if (isRefused && !link.closed.aborted && !signal?.aborted)
      throw new RpcError(
        'git_failed',
        `git on ${link.name} did not take the commits: ${describeEnding(ending)}`,
        `Mend that in ${link.description.repository} there.`,
      );
    if (ending.status !== 0 || packed?.status !== 0)
      throw unreachable(link.name, `the commits did not arrive: ${describeEnding(ending)}`);
    for (const commit of wanted) remember(link, commit);
  });
}

/** Fetches a commit, and has git check every object. `known` are commits that both sides may have. */
export async function fetchCommit(git: Git, link: Link, commit: string, known: string[]): Promise<void> {
  const held = await presentAmong(git, [...new Set([commit, ...known, ...link.held])]);
  if (held.includes(commit)) return;
  const revisions = `echo ${commit}; for id in ${held.join(' ')}; do git cat-file -e $id 2>/dev/null && echo ^$id; done`;
  const shell = await link.shell(`{ ${revisions}; } | git ${PACK}`);
  const args = ['index-pack', '--stdin', '--fix-thin', '--strict', `--max-input-size=${LIMITS.machineWorkBytes}`];
  const indexed = await git.attempt(args, shell.output).finally(() => shell.close());
  if (indexed.status === 0) return remember(link, commit);
  if (/early EOF|premature end/.test(indexed.stderr))
    throw unreachable(link.name, `its work did not arrive: ${describeEnding(await shell.ended)}`);
  if (indexed.stderr.includes('exceeds maximum')) throw tooMuchWork(`${LIMITS.machineWorkBytes} bytes`);
  throw gitFailure(args, indexed);
}

function tooMuchWork(limit: string): RpcError {
  return new RpcError(
    'too_large',
    `it is over the limit of ${limit}`,
    'Have the worker ignore or delete generated files.',
  );
}

/** Refuses fetched work that is not what its machine said, or whose files would fill the disk. */
export async function requireSoundWork(git: Git, from: LinkWork, { commit, head, tree }: LinkWork): Promise<void> {
  const [isCommit, parent] = [
    (await git.commitOf(commit)) === commit,
    commit === head ? head : await git.commitOf(`${commit}^`),
  ];
  if (!isCommit || parent !== head || (await git.treeOf(commit)) !== tree)
    throw new RpcError('git_failed', 'it is not the commit that its machine described', 'Look at that machine.');
  const entries = await entriesIn(git, { from: from.tree, to: tree });
  if (entries.length > LIMITS.machineWorkFiles) throw tooMuchWork(`${LIMITS.machineWorkFiles} files`);
  const ids = entries.flatMap(({ status, mode, id }) => (status === 'D' || mode === SUBMODULE_MODE ? [] : `${id}\n`));
  const sizes = linesOf(await git.bytes(['cat-file', '--batch-check=%(objectsize)'], Buffer.from(ids.join(''))));
  if (sizes.reduce((sum, size) => sum + Number(size), 0) > LIMITS.machineWorkBytes)
    throw tooMuchWork(`${LIMITS.machineWorkBytes} bytes`);
}

// Pull requests through the user's own GitHub CLI.
import { RpcError, runCommand } from '@crewd/protocol';
import type { CommandResult, Environment, PullRequest } from '@crewd/protocol';
import { withoutRepositoryVariables } from '../../core/workspaces/git.js';
import { findProgram } from '../../system/commands.js';

const CREATE_TIMEOUT_MS = 60_000;
/** A person waits for this in `crewd show`, perhaps with no network. */
const VIEW_TIMEOUT_MS = 5_000;
const SHOWN_CHARS = 500;

export interface NewPullRequest {
  /** The branch, after `OWNER:` if it is in a fork. */
  head: string;
  /** Without one, the repository's default branch. */
  base: string | undefined;
  title: string;
  body: string;
}

export function findGh(env: Environment): string {
  const program = findProgram('gh', env.PATH, '/');
  if (program !== undefined) return program;
  throw new RpcError(
    'forge_failed',
    'gh, the GitHub CLI, is not on PATH',
    'Install it, and sign in with `gh auth login`.',
  );
}

function run(cwd: string, env: Environment, args: string[], timeoutMs: number, input?: string): Promise<CommandResult> {
  const plain = {
    GH_PROMPT_DISABLED: '1',
    GH_NO_UPDATE_NOTIFIER: '1',
    GH_FORCE_TTY: undefined,
    CLICOLOR_FORCE: undefined,
    GH_DEBUG: undefined,
  };
  return runCommand([findGh(env), ...args], {
    cwd,
    env: { ...withoutRepositoryVariables(env), ...plain },
    timeoutMs,
    input,
  });
}

function failureOf(action: string, { failure, output }: CommandResult): RpcError {
  const cause = `gh could not ${action}: ${output.trim().slice(-SHOWN_CHARS) || (failure ?? 'it printed nothing')}`;
  return new RpcError('forge_failed', cause, 'Mend that, and try again. `gh auth status` checks your sign-in.');
}

/** Opens a pull request, and gives its URL. If the branch has an open one already, gives that. */
export async function createPullRequest(
  cwd: string,
  env: Environment,
  { head, base, title, body }: NewPullRequest,
): Promise<string> {
  const args = [
    'pr',
    'create',
    `--head=${head}`,
    ...(base ? [`--base=${base}`] : []),
    `--title=${title}`,
    '--body-file=-',
  ];
  const result = await run(cwd, env, args, CREATE_TIMEOUT_MS, body);
  const url = /^https?:\/\/\S+\/pull\/\d+$/m.exec(result.output)?.[0];
  if (url && (result.failure === null || result.output.includes('already exists'))) return url;
  throw failureOf('open the pull request', result);
}

export async function readState(cwd: string, env: Environment, url: string): Promise<PullRequest['state']> {
  const result = await run(cwd, env, ['pr', 'view', url, '--json=state', '--jq=.state'], VIEW_TIMEOUT_MS);
  const state = /^(OPEN|MERGED|CLOSED)$/m.exec(result.output)?.[0];
  if (state && result.failure === null) return state.toLowerCase() as PullRequest['state'];
  throw failureOf(`read ${url}`, result);
}

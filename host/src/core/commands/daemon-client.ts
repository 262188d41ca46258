import { randomUUID } from 'node:crypto';
import { configLayerPaths, connectOrSpawn, CrewError, ResilientClient, RpcError } from '@crewd/protocol';
import type { Credentials, CrewClient, Role, Run, RuntimePaths } from '@crewd/protocol';
import { INSTALLATION } from '../../system/installation.js';
import { shortId } from '../../system/text.js';
import type { Invocation } from './invocation.js';

const SHOWN_MATCHES = 5;

/** No run or task of this repository has the id. */
class UnknownIdError extends CrewError {}

/** Says where the runs of the repository's former paths are, if it has been moved. */
export async function describeFormerPaths(paths: RuntimePaths, isLookingForRuns: boolean): Promise<string[]> {
  return (await import('../workspaces/former-paths.js')).describeFormerPaths(paths, isLookingForRuns);
}

export function credentialsFor(role: Role): Credentials {
  return {
    client: { name: 'crewd', version: INSTALLATION.version },
    auth: { role, instanceId: `cli-${randomUUID()}` },
  };
}

/** This process's environment, for the methods that may start a worker. */
export function callerEnv(): Record<string, string> {
  return { ...process.env } as Record<string, string>;
}

export function startOrConnect(paths: RuntimePaths, credentials: Credentials): Promise<CrewClient> {
  const configLayers = configLayerPaths(process.env, paths.repository);
  return connectOrSpawn(paths, credentials, { crewd: INSTALLATION.crewd, configLayers, env: process.env });
}

/** Calls `work` with a client of the repository's daemon. Starts the daemon if none runs. */
export async function withDaemon<Value>(
  { paths }: Invocation,
  work: (client: ResilientClient) => Promise<Value>,
  role: Role = 'operator',
): Promise<Value> {
  const credentials = credentialsFor(role);
  const client = new ResilientClient(() => startOrConnect(paths, credentials));
  try {
    return await work(client);
  } catch (error) {
    if (!(error instanceof UnknownIdError)) throw error;
    const remedy = [error.remedy, ...(await describeFormerPaths(paths, true))].join('\n');
    throw new CrewError(error.message, remedy, { code: 'not_found' });
  } finally {
    await client.close();
  }
}

/** As `withDaemon`, for a command whose first argument names a run. */
export function withRun<Value>(
  invocation: Invocation,
  work: (client: ResilientClient, runId: string) => Promise<Value>,
): Promise<Value> {
  return withDaemon(invocation, async (client) => work(client, await resolveRun(client, invocation.args[0]!)));
}

/** As `withDaemon`, for a command whose first argument names a task, or one of its runs. */
export function withTask<Value>(
  invocation: Invocation,
  work: (client: ResilientClient, taskId: string) => Promise<Value>,
): Promise<Value> {
  return withDaemon(invocation, async (client) => work(client, await resolveTask(client, invocation.args[0]!)));
}

async function resolveId(given: string, what: string, find: (idPrefix: string) => Promise<string[]>): Promise<string> {
  const idPrefix = given.toLowerCase();
  const ids = /^[0-9a-f-]{1,36}$/.test(idPrefix) ? [...new Set(await find(idPrefix))] : [];
  if (ids.length === 1) return ids[0]!;
  if (ids.length === 0)
    throw new UnknownIdError(
      `no ${what}'s id starts with "${given}", and no run has that name`,
      '`crewd runs` lists the runs.',
      {
        code: 'not_found',
      },
    );
  const cause = `"${given}" is the start of several ${what} ids: ${ids.map(shortId).join(', ')}`;
  throw new CrewError(cause, 'Give more of the id.', { code: 'ambiguous' });
}

/** Finds a run by its name or by the start of its id. A daemon of the first release knows only whole ids. */
async function findRun(client: ResilientClient, given: string): Promise<Run | undefined> {
  try {
    return await client.callUntilAnswered('run/get', () => ({ runId: given }));
  } catch (error) {
    if (error instanceof RpcError && error.data.reason === 'invalid_params') return undefined;
    throw error;
  }
}

export async function resolveRun(client: ResilientClient, given: string): Promise<string> {
  const run = await findRun(client, given);
  if (run) return run.runId;
  return resolveId(given, 'run', async (idPrefix) => {
    const { runs } = await client.callUntilAnswered('run/list', () => ({ idPrefix, limit: SHOWN_MATCHES }));
    return runs.map(({ runId }) => runId);
  });
}

export async function resolveTask(client: ResilientClient, given: string): Promise<string> {
  const run = await findRun(client, given);
  if (run?.name === given) return run.taskId;
  return resolveId(given, 'task or run', async (idPrefix) => {
    const query = { idPrefix, limit: SHOWN_MATCHES };
    const [{ tasks }, { runs }] = await Promise.all([client.call('task/list', query), client.call('run/list', query)]);
    return [...tasks, ...runs].map(({ taskId }) => taskId);
  });
}

/** The one item whose id starts with what a person typed. */
export function findByIdPrefix<Item extends { id: string }>(items: Item[], given: string, what: string): Item {
  const matches = items.filter(({ id }) => given !== '' && id.startsWith(given.toLowerCase()));
  if (new Set(matches.map(({ id }) => id)).size === 1) return matches[0]!;
  if (matches.length > 1)
    throw new CrewError(`"${given}" is the start of several ids`, 'Give more of the id.', { code: 'ambiguous' });
  throw new CrewError(`no ${what}'s id starts with "${given}"`, '`crewd inbox` lists what is open.', {
    code: 'not_found',
  });
}

/** Every item of a paged list. */
export async function collect<Page extends { nextCursor: string | null }, Item>(
  fetchPage: (cursor: string | undefined) => Promise<Page>,
  itemsOf: (page: Page) => Item[],
): Promise<Item[]> {
  let page = await fetchPage(undefined);
  const pages = [itemsOf(page)];
  while (page.nextCursor !== null) pages.push(itemsOf((page = await fetchPage(page.nextCursor))));
  return pages.flat();
}

/** Gives the id of a run's lease. Refuses a run that works in the checkout itself. */
export async function leaseOf(client: ResilientClient, runId: string): Promise<string> {
  const { leaseId } = await client.call('run/get', { runId });
  if (leaseId !== undefined) return leaseId;
  throw new CrewError(
    `run ${shortId(runId)} has no workspace of its own`,
    'What it did is in the checkout: see `git status`.',
    { code: 'no_workspace' },
  );
}

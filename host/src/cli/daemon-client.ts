import { randomUUID } from 'node:crypto';
import { configLayerPaths, connectOrSpawn, CrewError, ResilientClient } from '@crewd/protocol';
import type { Credentials, CrewClient, Role, RuntimePaths } from '@crewd/protocol';
import { INSTALLATION } from '../system/installation.js';
import type { Invocation } from './invocation.js';
import { shortId } from './output.js';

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

/** Lends `work` a client of the repository's daemon, which is started if none runs. */
export async function withDaemon<Value>(
  { paths }: Invocation,
  work: (client: ResilientClient) => Promise<Value>,
  role: Role = 'operator',
): Promise<Value> {
  const credentials = credentialsFor(role);
  const client = new ResilientClient(() => startOrConnect(paths, credentials));
  try {
    return await work(client);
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

export async function resolveRun(client: ResilientClient, given: string): Promise<string> {
  const idPrefix = given.toLowerCase();
  const isPlausible = /^[0-9a-f-]{1,36}$/.test(idPrefix);
  const { runs } = isPlausible
    ? await client.callUntilAnswered('run/list', () => ({ idPrefix, limit: 5 }))
    : { runs: [] };
  if (runs.length === 1) return runs[0]!.runId;
  if (runs.length === 0) throw new CrewError(`no run's id starts with "${given}"`, '`crewd runs` lists the runs.');
  const matches = runs.map(({ runId }) => shortId(runId)).join(', ');
  throw new CrewError(`"${given}" is the start of several run ids: ${matches}`, 'Give more of the id.');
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

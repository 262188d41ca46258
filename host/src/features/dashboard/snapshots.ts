// What the page shows of a repository, from its daemon or from its journal.
import type { Envelope, MethodName, Params, Result, RuntimePaths } from '@crewd/protocol';
import type { Adapters, Snapshot } from '../../../dashboard/dist/api.js';
import { collect } from '../../core/commands/daemon-client.js';
import type { Settings } from '../../core/config/settings.js';
import type { Feature } from '../../core/feature.js';
import { readJournal } from '../../core/journal/all-repositories.js';
import { namesOf, readCatalog } from '../../core/plugins/catalog.js';
import { adaptersIn } from '../../core/plugins/plugin-loader.js';
import { inboxOf } from '../inbox/index.js';
import { LANDINGS } from '../landing/index.js';
import { select } from '../overview/index.js';
import { PLAN_TABLE } from '../plans/index.js';

export const RECENT_EVENTS = 300;
const SHOWN_PLANS = 50;
export const NO_RECORDS: Snapshot = { runs: [], inbox: [], plans: [], landings: [] };

export type Call = <Method extends MethodName>(method: Method, params: Params<Method>) => Promise<Result<Method>>;

/** With `taskIds`, the runs are only those of these tasks. */
export async function askDaemon(call: Call, taskIds?: string[]): Promise<Snapshot> {
  const rowsOf = (taskId?: string): Promise<Snapshot['runs']> =>
    collect(
      (cursor) => call('run/overview', { taskId, cursor, quick: true, detailed: true }),
      (page) => page.runs as Snapshot['runs'],
    );
  const [runs, { items }, { plans }, { landings }] = await Promise.all([
    Promise.all((taskIds ?? [undefined]).map(rowsOf)),
    call('inbox/list', { quick: true, whole: true }),
    call('plan/list', { limit: SHOWN_PLANS }),
    call('landing/list', { ended: false }),
  ]);
  return { runs: runs.flat(), inbox: items, plans, landings };
}

/** Reads what a repository last journaled, so that looking at it starts no daemon. */
export function readRecords(paths: RuntimePaths, features: Feature[]): Snapshot {
  const [found] = readJournal(paths, (records) => [
    {
      runs: records.runs.all().map((run) => select(records, run, { detailed: true })) as Snapshot['runs'],
      inbox: inboxOf(features, records, Date.now(), { whole: true }),
      plans: records.table(PLAN_TABLE).page({}, { limit: SHOWN_PLANS, newestFirst: true }).items,
      landings: records.table(LANDINGS).all({ ended: false }),
    },
  ]);
  return found ?? NO_RECORDS;
}

export function readRecent(paths: RuntimePaths): Envelope[] {
  return readJournal(paths, (_records, events) => events.latest(RECENT_EVENTS));
}

/** A config that is half edited must not blank the page, so it gives no adapters. */
export function adaptersOf(readSettings: () => Settings): Adapters {
  try {
    const settings = readSettings();
    return adaptersIn(readCatalog(settings.pluginSources)).flatMap(({ manifest }) =>
      settings.adapter(namesOf(manifest)).enabled ? { name: manifest.name, mark: manifest.mark } : [],
    );
  } catch {
    return [];
  }
}

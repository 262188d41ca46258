import { RpcError } from '@crewd/protocol';
import type { Run } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import { shortId } from '../../system/text.js';
import { Records } from '../journal/records.js';

const RUN_KEYS = ['runId', 'priorRunId', 'fromRunId', 'parentRunId'];
const WHOLE_ID = /^[0-9a-f-]{36}$/;
const SHOWN_MATCHES = 5;

/** Lets a leader or a person name a record by the start of its id, and a run, its task or its lease by the run's name. */
@service()
export class References {
  constructor(private readonly records: Records) {}

  /** Replaces each such value among a call's params with the id. One that fits nothing is left for the schema to refuse. */
  resolveIn(params: unknown): void {
    if (typeof params !== 'object' || params === null) return;
    const named = params as Record<string, unknown>;
    for (const [key, value] of Object.entries(named)) {
      if ((key === 'runIds' || key === 'afterRunIds') && Array.isArray(value))
        named[key] = value.map((each: unknown) => this.resolve('runId', each));
      else if (key.endsWith('Id')) named[key] = this.resolve(key, value);
    }
  }

  private resolve(key: string, given: unknown): unknown {
    if (typeof given !== 'string' || given === '' || WHOLE_ID.test(given)) return given;
    const ids = [...new Set(this.matches(key, given))];
    if (ids.length <= 1) return ids[0] ?? given;
    throw new RpcError(
      'ambiguous',
      `"${given}" is the start of several ids: ${ids.map(shortId).join(', ')}`,
      'Give more of the id.',
    );
  }

  private matches(key: string, given: string): string[] {
    const { runs, tasks, leases, approvals } = this.records;
    const query = [{ idPrefix: given.toLowerCase() }, { limit: SHOWN_MATCHES }] as const;
    if (key === 'approvalId') return approvals.page(...query).items.map(({ approvalId }) => approvalId);
    // A name that has been used again is that of its latest run.
    const named = runs.last({ name: given });
    const found: Run[] = named ? [named] : runs.page(...query).items;
    if (RUN_KEYS.includes(key)) return found.map(({ runId }) => runId);
    if (key === 'taskId') return [...found, ...(named ? [] : tasks.page(...query).items)].map(({ taskId }) => taskId);
    if (key === 'leaseId')
      return [...found, ...(named ? [] : leases.page(...query).items)].flatMap(({ leaseId }) => leaseId ?? []);
    return [];
  }
}

// A run in one short row, read off the records.
import { costOf, inWords, statusOf } from '@crewd/protocol';
import type { Lease, Params, Result, Run } from '@crewd/protocol';
import type { Records } from '../../core/journal/records.js';
import { LANDINGS, verdictOn } from '../landing/index.js';
import { clip } from '../../system/text.js';

export type RunSummary = Result<'run/overview'>['runs'][number];

const NOTE_CHARS = 200;
/** The states of work that is in a workspace, and on no branch that it could land on. */
const UNLANDED: RunSummary['work'][] = ['unlanded', 'verified', 'failing', 'merged', 'branch', 'landing'];

export function isUnlanded({ work }: RunSummary): boolean {
  return UNLANDED.includes(work);
}

export function workStateOf(
  records: Records,
  { leaseId, state, measured, committed }: Lease,
): NonNullable<RunSummary['work']> {
  const landing = records.table(LANDINGS).last({ leaseId });
  if (landing?.endedAt === null && landing.state !== 'landed') return 'landing';
  const isOnTarget = landing?.state === 'landed' && landing.candidate!.commit === committed?.at(-1)?.commit;
  if (measured?.place === 'landed' || (measured?.place === 'branch' && isOnTarget))
    return measured.files === 0 && landing?.state !== 'landed' ? 'unchanged' : 'landed';
  if (state === 'released') return 'released';
  if (!measured || measured.obstacle === 'hidden') return 'unlanded';
  if (measured.files === 0) return 'unchanged';
  if (measured.place !== 'workspace') return measured.place;
  const verdict = verdictOn(records, measured.tree);
  return verdict ? (verdict.state === 'passed' ? 'verified' : 'failing') : 'unlanded';
}

export function summarize(records: Records, run: Run): RunSummary {
  const { runId, taskId, leaseId, name, adapter, state, attention, reason, createdAt, machine, unreachable } = run;
  const isInterrupted = state === 'waitingUser' && records.lastTurnOf(run)?.outcome === 'interrupted';
  const note = unreachable
    ? unreachable.reason
    : attention
      ? `${inWords(attention.kind)}: ${attention.approvalId ? attention.detail.replace(/\n[^]*/, ' (and more)') : attention.detail}`
      : state === 'failed' || state === 'lost' || state === 'queued'
        ? reason
        : null;
  // The work of a workspace is shown with the last of its runs.
  const lease = leaseId && records.runs.last({ leaseId })!.runId === runId ? records.leases.find(leaseId) : undefined;
  const { files = 0, insertions = 0, deletions = 0 } = lease?.measured ?? {};
  return {
    runId,
    taskId,
    leaseId,
    name,
    title: records.titleOf(run),
    adapter,
    machine,
    state,
    status: statusOf({ state, attention, isInterrupted, unreachable }),
    note: note ? clip(note, NOTE_CHARS) : undefined,
    change: lease?.measured && { files, insertions, deletions },
    work: lease && lease.state !== 'allocating' ? workStateOf(records, lease) : undefined,
    hasWorkspace: lease && lease.state !== 'released',
    cost: costOf(run),
    createdAt,
  };
}

/** Gives the row of a run that passes the filters. Looking for text comes last, since it reads the most. */
export function select(
  records: Records,
  run: Run,
  { unlanded, grep, since, detailed }: Params<'run/overview'>,
): RunSummary | undefined {
  if (since !== undefined && Date.parse(run.completedAt ?? since) < Date.parse(since)) return undefined;
  if (unlanded && run.leaseId === undefined) return undefined;
  const { model, usage, turns, completedAt } = run;
  const row = { ...summarize(records, run), ...(detailed && { details: { model, usage, turns, completedAt } }) };
  if (unlanded && !isUnlanded(row)) return undefined;
  if (grep === undefined) return row;
  const has = (text: string | null | undefined): boolean => text?.toLowerCase().includes(grep.toLowerCase()) ?? false;
  const isFound =
    has(row.name) ||
    has(row.title) ||
    has(records.promptOf(run.runId)?.prompt) ||
    has(records.lastTurnOf(run)?.lastText);
  return isFound ? row : undefined;
}

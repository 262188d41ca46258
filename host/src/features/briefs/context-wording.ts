// How each kind of record reads in a task's context. `key` is what the events that change it are found by.
import type { BriefStanding, Question, Report, Result, Run, TaskNote } from '@crewd/protocol';
import type { InboxEntry } from '../../core/feature.js';
import { shortId } from '../../system/text.js';
import type { Entry } from './fitting.js';

export interface KeyedEntry extends Entry {
  key: string;
}

type Verified = Result<'verification/list'>['verifications'][number];

/** How much of the end of a failed verification's log is shown. A command reports its result last. */
const LOG_CHARS = 600;

export function runEntry({ runId, adapter, state, reason }: Run, brief: BriefStanding | undefined): KeyedEntry {
  return {
    key: runId,
    label: `${runId} ${adapter} ${state}${brief ? `, brief ${brief.status}` : ''}`,
    body: reason ?? '',
  };
}

export function decisionEntry({ id, kind, runId }: InboxEntry, detail: string): KeyedEntry {
  return { key: id, label: `${kind} ${shortId(id)} of run ${shortId(runId)}`, body: detail };
}

export function answerEntry({ questionId, runId, state, text }: Question, answer: string): KeyedEntry {
  const label = `to question ${shortId(questionId)} of run ${shortId(runId)}, ${state}`;
  return { key: questionId, label, body: `${answer}\nIt had asked: ${text}` };
}

export function reportEntry(report: Report): KeyedEntry {
  const { reportId, runId, briefRevision, tree, summary, checks, nextAction } = report;
  const bound = [briefRevision !== null && `brief revision ${briefRevision}`, tree !== null && `tree ${shortId(tree)}`];
  const parts = [
    nextAction !== null && `Next: ${nextAction}`,
    summary,
    ...checks.map(({ name, outcome }) => `It says ${outcome}: ${name}`),
  ];
  return {
    key: reportId,
    label: [`${shortId(reportId)} of run ${shortId(runId)}`, ...bound].filter(Boolean).join(', '),
    body: parts.filter(Boolean).join('\n'),
  };
}

export function verificationEntry({
  verificationId,
  runId,
  tree,
  state,
  stale,
  command,
  reason,
  log,
}: Verified): KeyedEntry {
  return {
    key: verificationId,
    label: `run ${shortId(runId)}, tree ${shortId(tree)}, ${state}${stale ? ', STALE (its files have changed since)' : ''}`,
    body: state === 'failed' ? `${command}: ${reason}. Its log ends:\n${log.slice(-LOG_CHARS).trim()}` : command,
  };
}

export function noteEntry({ noteId, author, runId, createdAt, text }: TaskNote): KeyedEntry {
  return {
    key: noteId,
    label: `${createdAt.slice(0, 16)}Z ${author}${runId ? ` of run ${shortId(runId)}` : ''}`,
    body: text,
  };
}

/** Lists the open decisions by kind. The ids are whole, since tools take no shorter ones. */
export function nameDecisions(decisions: { kind: string; id: string }[]): string {
  const lines = [...new Set(decisions.map(({ kind }) => kind))].map((kind) => {
    const ids = decisions.filter((decision) => decision.kind === kind).map(({ id }) => id);
    return `- ${kind}: ${ids.join(' ')}\n`;
  });
  return `Open decisions: ${decisions.length}\n${lines.join('')}`;
}

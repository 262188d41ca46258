// How each kind of record reads in a task's context. `key` is what the events that change it are found by.
import type { BriefStanding, InboxItem, Question, Report, Result, Run, TaskNote } from '@crewd/protocol';
import type { Entry } from './fitting.js';

export interface KeyedEntry extends Entry {
  key: string;
}

type Verified = Result<'verification/list'>['verifications'][number];

const short = (id: string): string => id.slice(0, 8);
/** A command says how it went at the end of its output. */
const LOG_CHARS = 600;

export function runEntry({ runId, adapter, state, reason }: Run, brief: BriefStanding | undefined): KeyedEntry {
  return {
    key: runId,
    label: `${runId} ${adapter} ${state}${brief ? `, brief ${brief.status}` : ''}`,
    body: reason ?? '',
  };
}

export function decisionEntry({ id, kind, runId }: InboxItem, detail: string): KeyedEntry {
  return { key: id, label: `${kind} ${short(id)} of run ${short(runId)}`, body: detail };
}

export function answerEntry({ questionId, runId, state, text }: Question, answer: string): KeyedEntry {
  const label = `to question ${short(questionId)} of run ${short(runId)}, ${state}`;
  return { key: questionId, label, body: `${answer}\nIt had asked: ${text}` };
}

export function reportEntry(report: Report): KeyedEntry {
  const { reportId, runId, briefRevision, tree, summary, checks, nextAction } = report;
  const bound = [briefRevision !== null && `brief revision ${briefRevision}`, tree !== null && `tree ${short(tree)}`];
  const parts = [
    nextAction !== null && `Next: ${nextAction}`,
    summary,
    ...checks.map(({ name, outcome }) => `It says ${outcome}: ${name}`),
  ];
  return {
    key: reportId,
    label: [`${short(reportId)} of run ${short(runId)}`, ...bound].filter(Boolean).join(', '),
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
    label: `run ${short(runId)}, tree ${short(tree)}, ${state}${stale ? ', STALE (its files have changed since)' : ''}`,
    body: state === 'failed' ? `${command}: ${reason}. Its log ends:\n${log.slice(-LOG_CHARS).trim()}` : command,
  };
}

export function noteEntry({ noteId, author, runId, createdAt, text }: TaskNote): KeyedEntry {
  return {
    key: noteId,
    label: `${createdAt.slice(0, 16)}Z ${author}${runId ? ` of run ${short(runId)}` : ''}`,
    body: text,
  };
}

/** By kind, and with whole ids, since tools take no shorter ones. */
export function nameDecisions(decisions: { kind: string; id: string }[]): string {
  const lines = [...new Set(decisions.map(({ kind }) => kind))].map((kind) => {
    const ids = decisions.filter((decision) => decision.kind === kind).map(({ id }) => id);
    return `- ${kind}: ${ids.join(' ')}\n`;
  });
  return `Open decisions: ${decisions.length}\n${lines.join('')}`;
}

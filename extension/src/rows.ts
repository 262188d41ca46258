import { inWords, labelOf } from '@crewd/protocol';
import type { RunRow, RunState } from '@crewd/protocol';

/** Nerd Font icons, and the names of omp's theme colours. */
export const LOOKS: Record<RunState, { icon: string; colour: string }> = {
  queued: { icon: '\uf017', colour: 'muted' },
  starting: { icon: '\uf135', colour: 'accent' },
  working: { icon: '\uf013', colour: 'accent' },
  waitingUser: { icon: '\uf007', colour: 'warning' },
  waitingPeer: { icon: '\uf0c0', colour: 'warning' },
  paused: { icon: '\uf04c', colour: 'warning' },
  succeeded: { icon: '\uf00c', colour: 'success' },
  failed: { icon: '\uf00d', colour: 'error' },
  cancelled: { icon: '\uf05e', colour: 'muted' },
  lost: { icon: '\uf128', colour: 'error' },
};

const TITLE_CHARS = 40;

export const NO_RUNS = 'No Crew runs yet.';

/** Some of what is shown came from a worker, and must not act on the terminal. */
export function harmless(text: string): string {
  return text.replace(/(?!\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, '\ufffd');
}

function harnessOf({ adapter, model }: RunRow): string {
  return model === null ? adapter : `${adapter}/${model}`;
}

export function rowLine(row: RunRow): string {
  const { runId, state, attention, flags, pendingApprovals, workspaceMode, latestActivity } = row;
  const parts = [
    runId.slice(0, 8),
    `${LOOKS[state].icon} ${state}`,
    attention && `needs you: ${inWords(attention.kind)}`,
    // A queued run has no harness yet.
    state !== 'queued' && harnessOf(row),
    flags.join(','),
    pendingApprovals > 0 && `${pendingApprovals} pending approval${pendingApprovals > 1 ? 's' : ''}`,
    workspaceMode,
    latestActivity,
    labelOf({ name: row.name, title: row.title && Array.from(row.title).slice(0, TITLE_CHARS).join('') }),
  ];
  return harmless(parts.filter(Boolean).join(' · ').replace(/\s+/g, ' '));
}

export function rowDetail(row: RunRow): string {
  const fields = {
    Run: row.runId,
    Task: row.taskId,
    Worker: row.workerId,
    State: row.state,
    ...(row.attention && { 'Needs you': `${inWords(row.attention.kind)}: ${row.attention.detail}` }),
    'Harness/model': harnessOf(row),
    Flags: row.flags.join(', ') || 'none',
    'Pending approvals': String(row.pendingApprovals),
    'Workspace mode': row.workspaceMode ?? 'none',
    'Latest activity': row.latestActivity,
    'First seen': row.firstSeen,
    'Last event': row.lastEvent,
    ...(labelOf(row) && { Title: labelOf(row) }),
  };
  return Object.entries(fields)
    .map(([label, value]) => `${label}: ${value.replace(/\s+/g, ' ')}`)
    .join('\n');
}

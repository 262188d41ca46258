import { clock } from '@crewd/protocol';
import type { Approval, Decision } from '@crewd/protocol';
import type { Context } from './omp-api.js';
import { harmless } from './rows.js';

const DEFAULT_TIMEOUT_MS = 120_000;
/** What a dialog can show whole. Nobody may approve what they could not read. */
const MAX_SHOWN = { chars: 1_500, lines: 12 };
const CHOICES = { later: 'Leave it pending', approve: 'Approve', deny: 'Deny' };

/** Undefined unless a person chose. omp's own timeout would accept the highlighted row, so a signal ends it instead. */
export function choose(
  context: Context,
  title: string,
  options: string[],
  initialIndex: number,
  signal?: AbortSignal,
): Promise<string | undefined> {
  if (!context.hasUI) return Promise.resolve(undefined);
  const timeout = new AbortController();
  clock.after(Number(process.env.CREW_DIALOG_TIMEOUT_MS) || DEFAULT_TIMEOUT_MS, () => timeout.abort()).unref();
  return context.ui.select(harmless(title), options, {
    initialIndex,
    signal: signal ? AbortSignal.any([signal, timeout.signal]) : timeout.signal,
  });
}

/** The first row decides nothing, so neither does an Enter that was meant for the editor. */
export async function askForDecision(
  context: Context,
  approval: Approval,
  signal?: AbortSignal,
): Promise<Decision | undefined> {
  const { runId, action } = approval;
  const details = approval.summary ?? approval.arguments;
  const isWhole = details.length <= MAX_SHOWN.chars && details.split('\n').length <= MAX_SHOWN.lines;
  const request = isWhole
    ? details
    : `This request is too long to show here. Read it with \`crewd show ${runId.slice(0, 8)}\`.`;
  const options = isWhole ? Object.values(CHOICES) : [CHOICES.later, CHOICES.deny];
  const chosen = await choose(
    context,
    `Crew run ${runId.slice(0, 8)} asks to use ${action}\n${request}`,
    options,
    0,
    signal,
  );
  return (['approve', 'deny'] as const).find((decision) => CHOICES[decision] === chosen);
}

import { isFinal, labelOf } from '@crewd/protocol';
import type { Envelope, ResilientClient, Run } from '@crewd/protocol';
import { fit, terminalColumns } from '../../core/commands/columns.js';
import { withRun } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { hanging, oneLine, output, print, printJson } from '../../core/commands/output.js';
import { shortId } from '../../system/text.js';
import { entryOf } from './log-entries.js';
import type { LogEntry } from './log-entries.js';

/** How wide a tool call may be where the output is no terminal. */
const TOOL_COLUMNS = 200;
const INDENT = 2;

function describeEntry({ kind, speaker, text }: LogEntry, timestamp: string): string {
  if (kind === 'tool') return fit(`  · ${oneLine(text, Infinity)}`, Math.min(terminalColumns(), TOOL_COLUMNS));
  if (speaker === undefined) return `  ${kind === 'approval' ? '?' : '-'} ${hanging(text.trimEnd(), 2 * INDENT)}`;
  const time = new Date(timestamp).toTimeString().slice(0, 'hh:mm'.length);
  return `\n${speaker}, ${time}\n  ${hanging(text.trim(), INDENT).replace(/^ +$/gm, '')}`;
}

/** A run, after the runs whose conversation it carries on. */
async function conversationOf(client: ResilientClient, runId: string): Promise<Run[]> {
  const runs: Run[] = [await client.call('run/get', { runId })];
  for (let { priorRunId } = runs[0]!; priorRunId !== null; { priorRunId } = runs[0]!) {
    const [prior] = (await client.call('run/list', { idPrefix: priorRunId })).runs;
    if (!prior?.vendorSessionId || prior.vendorSessionId !== runs[0]!.vendorSessionId) break;
    runs.unshift(prior);
  }
  return runs;
}

/** Gives each event of a run that is journaled, and then the sequence of the last. */
async function replay(client: ResilientClient, runId: string, onEvent: (envelope: Envelope) => void): Promise<number> {
  for (let afterSequence = 0; ;) {
    const page = await client.callUntilAnswered('events/replay', () => ({
      runId,
      afterSequence: afterSequence || undefined,
    }));
    if (page.length === 0 || output.failure) return afterSequence;
    for (const envelope of page) onEvent(envelope);
    afterSequence = page.at(-1)!.sequence;
  }
}

/** Resolves with true once the run has ended, or with false if the connection is lost first. */
async function untilEnd(client: ResilientClient, ended: Promise<true>): Promise<boolean> {
  const { closed } = await client.connection();
  return Promise.race([ended, closed.then(() => false)]);
}

export function log(invocation: Invocation): Promise<void> {
  const [isJson, follows] = [invocation.has('--json'), invocation.has('--follow')];
  return withRun(invocation, async (client, runId) => {
    const [runs, entries]: [Run[], object[]] = [await conversationOf(client, runId), []];
    let end!: () => void;
    const ended = new Promise<true>((resolve) => (end = () => resolve(true)));
    const show = ({ event, runId: of, timestamp }: Envelope): void => {
      if (of === runId && event.type === 'runEvent' && isFinal(event.payload.state)) end();
      const entry = entryOf(event, runs[0]!.adapter);
      if (!entry) return;
      if (!isJson) print(describeEntry(entry, timestamp));
      else if (follows) printJson({ ...entry, runId: of, timestamp }, 0);
      else entries.push({ ...entry, runId: of, timestamp });
    };
    let last = 0;
    for (const run of runs) {
      const heading = `run ${shortId(run.runId)}${labelOf(run) && ` (${labelOf(run)})`}`;
      if (!isJson) print(`${run === runs[0] ? '' : '\n'}${fit(heading, terminalColumns())}`);
      last = await replay(client, run.runId, show);
    }
    if (!follows) return isJson ? printJson({ entries }) : undefined;
    if (isFinal(runs.at(-1)!.state)) return undefined;
    output.mayBeClosed = true;
    process.stdout.once('error', end);
    await client.subscribe(last, (envelope) => envelope.runId === runId && show(envelope));
    while (!(await untilEnd(client, ended)));
    return undefined;
  });
}

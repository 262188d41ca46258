import { CrewError } from '@crewd/protocol';
import type { ResilientClient } from '@crewd/protocol';
import { withRun } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { print, printJson, shortId, tell } from '../output.js';

async function leaseOf(client: ResilientClient, runId: string): Promise<string> {
  const { leaseId } = await client.call('run/get', { runId });
  if (leaseId !== undefined) return leaseId;
  throw new CrewError(
    `run ${shortId(runId)} has no workspace of its own`,
    'What it did is in the checkout: see `git status`.',
  );
}

function warnOfOmitted(omitted: string[]): void {
  if (omitted.length > 0) tell(`crewd: left out, because git cannot record them here: ${omitted.join(', ')}`, 'yellow');
}

export function diff(invocation: Invocation): Promise<void> {
  return withRun(invocation, async (client, runId) => {
    const inspection = await client.call('workspace/inspect', { leaseId: await leaseOf(client, runId) });
    warnOfOmitted(inspection.omitted);
    if (invocation.has('--json')) return printJson(inspection);
    const pieces: Buffer[] = [];
    for (let offset: number | null = 0; offset !== null;) {
      const piece: { contentBase64: string; nextOffset: number | null } = await client.call('artifact/fetch', {
        artifactId: inspection.patchArtifactId,
        offset,
      });
      pieces.push(Buffer.from(piece.contentBase64, 'base64'));
      offset = piece.nextOffset;
    }
    // A file or a pipe gets the exact bytes, for `git apply`.
    if (process.stdout.isTTY) print(Buffer.concat(pieces).toString('utf8').trimEnd());
    else process.stdout.write(Buffer.concat(pieces));
    tell(inspection.summary, 'dim');
  });
}

export function merge(invocation: Invocation): Promise<number> {
  return withRun(invocation, async (client, runId) => {
    const result = await client.call('workspace/merge', { runId, force: invocation.has('--force') });
    for (const warning of result.warnings) tell(`crewd: ${warning}`, 'yellow');
    warnOfOmitted(result.omitted);
    if (result.success || invocation.has('--json'))
      invocation.report(result, `merged run ${shortId(runId)}: ${result.summary}`);
    if (result.success) return 0;
    tell(`crewd: nothing was merged, because these conflict:\n  ${result.conflicts.join('\n  ')}`, 'red');
    tell(`Change them on either side and merge again, or apply \`crewd diff ${shortId(runId)}\` by hand.`);
    return 1;
  });
}

export function release(invocation: Invocation): Promise<number> {
  return withRun(invocation, async (client, runId) => {
    const result = await client.call('workspace/release', { leaseId: await leaseOf(client, runId) });
    const done = `released the workspace of run ${shortId(runId)}${result.detail ? `; ${result.detail}` : ''}`;
    if (result.released || invocation.has('--json')) invocation.report(result, done);
    if (!result.released) tell(`crewd: ${result.detail}`, 'red');
    return result.released ? 0 : 1;
  });
}

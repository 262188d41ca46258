import { RpcError } from '@crewd/protocol';
import type { ResilientClient } from '@crewd/protocol';
import { resolveRun } from '../core/commands/daemon-client.js';
import type { Invocation } from '../core/commands/invocation.js';
import { errorJson, print, tell } from '../core/commands/output.js';

/** What became of one run. It has an `error` if that is a failure. */
export interface Outcome {
  result: object;
  wording?: string;
  error?: RpcError;
}

/** Resolves every run that a command names before anything is done, so that a mistyped one changes nothing. */
export async function resolveRuns({ args }: Invocation, client: ResilientClient): Promise<string[]> {
  const runIds = new Set<string>();
  for (const given of args) runIds.add(await resolveRun(client, given));
  return [...runIds];
}

/**
 * Acts on each run, and goes on past a failure. With one run named, the output is that run's result. Otherwise `--json`
 * gives `{results}`.
 */
export async function forEachRun(
  invocation: Invocation,
  runIds: string[],
  act: (runId: string) => Promise<Outcome>,
  isSingle: boolean = invocation.args.length === 1,
): Promise<number> {
  if (isSingle) {
    const { result, wording, error } = await act(runIds[0]!);
    if (error) return invocation.reportFailure(result, error, wording);
    invocation.report(result, wording!);
    return 0;
  }
  const [results, errors]: [object[], RpcError[]] = [[], []];
  for (const runId of runIds) {
    const { result, wording, error } = await act(runId).catch((thrown: unknown): Outcome => {
      if (thrown instanceof RpcError) return { result: {}, error: thrown };
      throw thrown;
    });
    results.push({ runId, ...result, ...(error && { error: errorJson(error) }) });
    if (wording !== undefined && !invocation.has('--json')) print(wording);
    if (error) tell(`crewd: ${error.message}\n${error.remedy}`, 'red');
    if (error) errors.push(error);
  }
  if (errors[0]) {
    const error = new RpcError(
      errors[0].data.code,
      `it failed for ${errors.length} of ${runIds.length} runs`,
      errors.length < runIds.length ? 'The others are done.' : 'The lines above say why.',
    );
    return invocation.reportFailure({ results }, error);
  }
  if (invocation.has('--json')) invocation.report({ results }, '');
  return 0;
}

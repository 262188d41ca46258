import type { RuntimePaths } from '@crewd/protocol';

/** What a run's worker, its prepare steps and its verification are told of it. */
export function variablesFor(
  { repository }: RuntimePaths,
  runId: string,
  port: number | undefined,
): Record<string, string> {
  return { CREW_RUN_ID: runId, CREW_REPO: repository, ...(port !== undefined && { CREW_PORT: String(port) }) };
}

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const readText = (directory, name) => readFileSync(join(directory, name), 'utf8');

/** Runs a shell script, which stops at its first failure, and gives what it printed. */
export function inShell(box, script, cwd = box.repository) {
  return execFileSync('/bin/sh', ['-ec', script], { cwd, env: box.env, encoding: 'utf8', stdio: 'pipe' });
}

/** Gives a finished run in whose workspace a script has been run. */
export async function finishedWork(box, script, workspaceMode = 'isolated') {
  const run = await box.idleRun({ workspaceMode });
  assert.ok(run.turns > 0, run.reason);
  inShell(box, script, run.workspacePath);
  await box.call('run/finish', { runId: run.runId });
  return run;
}

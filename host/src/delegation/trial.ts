import { messageOf } from '@crewd/protocol';
import type { Config } from '@crewd/protocol';
import { runCommand } from '../system/commands.js';
import type { CommandResult } from '../system/commands.js';
import type { Checkouts } from '../workspaces/checkouts.js';
import { runStep } from '../workspaces/preparation.js';

export interface Trial {
  path: string;
  tree: string;
  /** The commit to stand under it, so that a command which asks git sees some history. */
  parent: string | null;
  config: Config;
  env: Record<string, string>;
  signal: AbortSignal;
  onStart: (pid: number) => void;
}

/** Checks a tree out, gets it ready as a worker's workspace would be, and runs `verify.command` there. It never rejects. */
export async function runTrial(checkouts: Checkouts, trial: Trial): Promise<CommandResult> {
  const { path: cwd, tree, parent, config, env, signal, onStart } = trial;
  try {
    const commit = await checkouts.main.commitTree(tree, [parent], 'The files that Crew verifies');
    await checkouts.checkOut(cwd, commit, config.workspace);
  } catch (error) {
    return { failure: `its checkout could not be made: ${messageOf(error)}`, exitCode: null, output: '' };
  }
  for (const step of config.workspace.prepare) {
    const { failure, output } = await runStep(step, { cwd, env, signal, onStart });
    if (failure !== null && !step.optional)
      return { failure: `the prepare step "${step.name}" failed: ${failure}`, exitCode: null, output };
  }
  const { command, timeoutSec } = config.verify;
  return runCommand(command!, { cwd, env, signal, onStart, timeoutMs: timeoutSec * 1000, leavesNothing: true });
}

import { ProjectFiles } from './detect-files.js';
import type { Candidate } from './detect-files.js';
import { detectCargo, detectGo, detectNode, detectPython } from './detect-languages.js';
import { detectJust, detectMake, detectMise } from './detect-runners.js';

/** Best first. Task runners come before languages, because their tasks are what the project's authors chose. */
const DETECTORS = [detectMise, detectJust, detectMake, detectNode, detectPython, detectCargo, detectGo];

export interface Detected {
  /** The candidates for `verify.command`. The first is the proposal. */
  checks: Candidate[];
  /** The candidates for the prepare step. The first is the proposal. */
  steps: Candidate[];
  warnings: string[];
}

/** Finds a project's own commands by reading files in its repository, given by its real path. It starts no process. */
export function detectCommands(repository: string): Detected {
  const files = new ProjectFiles(repository);
  const found = DETECTORS.map((detect) => detect(files));
  const checks = found.flatMap((each) => each.checks ?? []);
  const steps = found.flatMap((each) => each.steps ?? []);
  const needed = checks[0]?.needs;
  return {
    checks,
    steps: needed ? [needed, ...steps.filter((step) => step !== needed)] : steps,
    warnings: [...files.warnings],
  };
}

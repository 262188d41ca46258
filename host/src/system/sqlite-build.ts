import { readFileSync } from 'node:fs';
import { CrewError } from '@crewd/protocol';

/** For each major version of Node with the fault, the first minor version without it. */
const FIXED_IN: Record<string, number> = { 24: 22, 26: 4 };
/** Only a binary that was compiled with the headers of Node 24.19, 26.4 or later calls this. */
const FAULTY_CALL = 'RemoveEnvironmentCleanupHook';

/** Refuses a build of better-sqlite3 that makes this Node abort when it collects a statement as garbage. */
export function requireSoundSqlite(locateBinary: () => string, nodeVersion: string = process.versions.node): void {
  const [major = '', minor] = nodeVersion.split('.');
  const fixedIn = FIXED_IN[major];
  if (fixedIn === undefined || Number(minor) >= fixedIn || !readFileSync(locateBinary()).includes(FAULTY_CALL)) return;
  throw new CrewError(
    `Node ${nodeVersion} has a fault that makes it abort with this build of better-sqlite3`,
    `Update Node to ${major}.${fixedIn} or a later ${major}. Nothing needs to be rebuilt.`,
  );
}

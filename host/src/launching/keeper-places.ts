import { existsSync, readdirSync } from 'node:fs';
import type { RuntimePaths } from '@crewd/protocol';
import type { KeeperSockets } from '@crewd/protocol/keeper';
import { socketPathIn } from '../system/private-files.js';
import { findByArgument } from '../system/processes.js';

/** `id` is also the name of the worker's directory. */
export function keeperSockets(paths: RuntimePaths, id: string): KeeperSockets {
  const at = (role: string): string => socketPathIn(paths.directory, `${id.slice(-12)}.${role}`);
  return { control: at('keeper'), hooks: at('hooks'), bridge: at('bridge'), attach: at('attach') };
}

/** Of every keeper that has left a file. Of one that has no directory, only the end of its id is known. */
export function keeperIdsIn(paths: RuntimePaths): string[] {
  const ids = existsSync(paths.workers) ? readdirSync(paths.workers) : [];
  const endings = readdirSync(paths.directory).flatMap((name) => /^(\w{12})\.keeper$/.exec(name)?.[1] ?? []);
  return [...ids, ...endings.filter((ending) => !ids.some((id) => id.endsWith(ending)))];
}

/** The pids of a repository's keepers, found without its journal. */
export function findKeepers(paths: RuntimePaths): number[] {
  return keeperIdsIn(paths).flatMap((id) => findByArgument(keeperSockets(paths, id).control));
}

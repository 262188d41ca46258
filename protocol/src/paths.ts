import { createHash } from 'node:crypto';
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { CrewError, messageOf } from './errors.js';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Where everything for one repository lives. */
export interface RuntimePaths {
  repository: string;
  projectId: string;
  stateRoot: string;
  directory: string;
  database: string;
  lock: string;
  log: string;
  /** Holds a directory for each live worker. */
  workers: string;
  workspaces: string;
  artifacts: string;
  briefs: string;
}

function absoluteVariable(env: Environment, name: string): string | undefined {
  const value = env[name];
  if (!value) return undefined;
  if (isAbsolute(value)) return value;
  throw new CrewError(`${name} must be an absolute path, but it is "${value}"`, `Set ${name} to a path from "/".`);
}

/**
 * Picks the state folder. The legacy one is used only if the current one is missing, so an upgrade keeps its records.
 */
function currentOrLegacy(parent: string): string {
  const current = join(parent, 'crew');
  const legacy = join(parent, 'batman');
  return !existsSync(current) && existsSync(legacy) ? legacy : current;
}

function userDirectory(env: Environment): string | undefined {
  const home = absoluteVariable(env, 'HOME');
  return home === undefined ? undefined : join(home, env.PI_CONFIG_DIR || '.omp');
}

export function resolveStateRoot(env: Environment): string {
  const explicit = absoluteVariable(env, 'CREW_STATE_DIR');
  if (explicit !== undefined) return explicit;
  const xdg = absoluteVariable(env, 'XDG_STATE_HOME');
  const parent = xdg === undefined ? userDirectory(env) : join(xdg, 'omp');
  if (parent !== undefined) return currentOrLegacy(parent);
  throw new CrewError(
    'cannot choose a state directory because HOME is not set',
    'Set HOME or CREW_STATE_DIR, or pass --state-dir.',
  );
}

/** In a repository's runtime directory, the file that names the repository. */
export const OWNER_FILE = 'repository';

/** The repository that owns a checkout, if that is one of Crew's workspaces. */
function ownerOf(checkout: string): string | undefined {
  const [, directory, id] = /^(.*\/repos\/([0-9a-f]{32}))\/workspaces\/[^/]+$/s.exec(checkout) ?? [];
  const file = directory && join(directory, OWNER_FILE);
  const owner = file && existsSync(file) ? readFileSync(file, 'utf8') : undefined;
  return owner !== undefined && repositoryIdOf(owner) === id ? owner : undefined;
}

/** Whether a directory is the top of a git checkout. An empty `.git` does not count: a vendor's sandbox can leave one. */
export function isCheckout(directory: string): boolean {
  const git = join(directory, '.git');
  return existsSync(git) && (statSync(git).isFile() || existsSync(join(git, 'HEAD')));
}

/** The nearest directory upward that is a git checkout, else the path itself; symlinks resolved. */
export function findRepository(path: string): string {
  let start: string;
  try {
    start = realpathSync.native(path);
    if (!statSync(start).isDirectory()) throw new Error('it is not a directory');
  } catch (error) {
    throw new CrewError(`cannot use "${path}" as the repository: ${messageOf(error)}`, 'Pass a directory to --repo.', {
      code: 'file_unusable',
    });
  }
  for (let directory = start; ; directory = dirname(directory)) {
    if (isCheckout(directory)) return ownerOf(directory) ?? directory;
    if (directory === dirname(directory)) return start;
  }
}

export function repositoryIdOf(repository: string): string {
  return createHash('sha256').update(repository).digest('hex').slice(0, 32);
}

export function resolveRuntimePaths(stateRoot: string, path: string): RuntimePaths {
  // Accepts a deleted repository that still has a journal, because it may have a daemon and workers to stop.
  const deleted = isAbsolute(path) && !existsSync(path) ? runtimePathsOf(stateRoot, resolve(path)) : undefined;
  return deleted && existsSync(deleted.database) ? deleted : runtimePathsOf(stateRoot, findRepository(path));
}

/** Builds the runtime paths from a repository's real path, which need not exist any more. */
export function runtimePathsOf(stateRoot: string, repository: string): RuntimePaths {
  const id = repositoryIdOf(repository);
  const directory = resolve(stateRoot, 'repos', id);
  return {
    repository,
    projectId: id.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
    stateRoot: resolve(stateRoot),
    directory,
    database: join(directory, 'runtime.db'),
    lock: join(directory, 'runtime.lock'),
    log: join(directory, 'runtime.log'),
    workers: join(directory, 'workers'),
    workspaces: join(directory, 'workspaces'),
    artifacts: join(directory, 'artifacts'),
    briefs: join(directory, 'briefs'),
  };
}

/** The project's config layer, from the top of its repository. */
export const PROJECT_CONFIG = '.omp/crew.json';

export function userLayerPath(env: Environment): string | undefined {
  const directory = userDirectory(env);
  return directory && join(directory, 'crew.json');
}

/** Returns the paths of the user's config layer and then the project's. Neither file has to exist. */
export function configLayerPaths(env: Environment, repository: string): string[] {
  return [...new Set([userLayerPath(env) ?? [], join(repository, PROJECT_CONFIG)].flat())];
}

/** The content of `runtime.lock`. The file outlives its daemon, so trust it only while the lock is held. */
export interface RuntimeIdentity {
  pid: number;
  /** Identifies the daemon across restarts: a successor inherits the token. */
  instance_token: string;
  runtime_version: string;
  /** The directory of the daemon's `crewd` package. */
  installation: string;
  project_id: string;
  socket_path: string;
}

export function readIdentity(paths: RuntimePaths): RuntimeIdentity | undefined {
  try {
    const identity = JSON.parse(readFileSync(paths.lock, 'utf8')) as RuntimeIdentity;
    return Number.isInteger(identity.pid) && identity.pid > 0 && identity.socket_path ? identity : undefined;
  } catch {
    // The file is missing, or a new daemon has truncated it and not yet written it.
    return undefined;
  }
}

import { existsSync, readdirSync, realpathSync, renameSync, rmdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { CrewError, findRepository, isCheckout, RpcError } from '@crewd/protocol';
import type { Project, Result } from '@crewd/protocol';
import { Git } from '../../core/workspaces/git.js';
import { withFileLock } from '../../system/locks.js';
import { ensurePrivateDirectory, scratchDirectoryIn, writeDurably } from '../../system/private-files.js';
import { findProject, readProjects, REGISTRY_FILE, REGISTRY_VERSION, requirePresent } from './registry.js';
import { removeTree } from '../../system/commands.js';

type Added = Result<'project/add'>;

const NAME = /^\w[\w.-]{0,63}$/;
const LOCK_WAIT_MS = 30_000;

/** Whether a source is a remote, by git's own rule: it has a colon before any slash. */
export function isUrl(source: string): boolean {
  return /^[^/]+:/.test(source);
}

function normalizeRemote(remote: string): string {
  return remote.replace(/\/+$/, '').replace(/\/?\.git$/, '');
}

function withoutCredentials(remote: string): string {
  return remote.replace(/^(https?:\/\/)[^/]*@/i, '$1').replace(/^([^/]+:\/\/[^/:@]*):[^/]*@/, '$1@');
}

async function remoteOf(path: string): Promise<string | null> {
  if (!isCheckout(path)) return null;
  const { stdout } = await new Git(path).attempt(['config', '--get', 'remote.origin.url']);
  return withoutCredentials(stdout.toString().trim()) || null;
}

/** Changes the list of projects, with no other process doing so meanwhile. */
export function editProjects<Value>(
  stateRoot: string,
  edit: (projects: Project[]) => Value | Promise<Value>,
): Promise<Value> {
  ensurePrivateDirectory(stateRoot);
  const busy = new CrewError('another crewd is changing the projects', 'Try again.');
  return withFileLock(join(stateRoot, 'projects.lock'), { waitMs: LOCK_WAIT_MS, busy }, async () => {
    const projects = readProjects(stateRoot);
    const before = JSON.stringify(projects);
    const result = await edit(projects);
    const content = `${JSON.stringify({ version: REGISTRY_VERSION, projects }, null, 2)}\n`;
    if (JSON.stringify(projects) !== before) writeDurably(join(stateRoot, REGISTRY_FILE), content);
    return result;
  });
}

/** Gives the project of that name if it has this source. Refuses if the name belongs to another source. */
function findSame(projects: Project[], name: string, source: string): Added | undefined {
  const known = projects.find((project) => project.name === name);
  if (!known) return undefined;
  const isSame = isUrl(source)
    ? known.remote !== null && normalizeRemote(known.remote) === normalizeRemote(source)
    : known.path === source;
  if (isSame) return { ...known, path: requirePresent(known), added: false };
  const remedy = `Give this one another name with --name, or use \`crewd project remove ${name}\` first.`;
  throw new RpcError(
    'already_set',
    `the project ${name} is already ${(isUrl(source) && known.remote) || known.path}`,
    remedy,
  );
}

function register(projects: Project[], project: Omit<Project, 'addedAt'>): Added {
  projects.push({ ...project, addedAt: new Date().toISOString() });
  return { ...projects.at(-1)!, added: true };
}

/** Clones into a temporary directory, so that a clone which fails or is cut short is never taken for the project. */
async function cloneInto(parent: string, url: string): Promise<string> {
  ensurePrivateDirectory(parent);
  const staging = scratchDirectoryIn(parent, '.cloning');
  const { status, stderr } = await new Git(parent)
    .attempt(['clone', '--quiet', '--origin=origin', '--', url, staging])
    .catch((error: Error) => ({ status: null, stderr: error.message }));
  if (status === 0) return staging;
  await removeTree(staging);
  if (readdirSync(parent).length === 0) rmdirSync(parent);
  const remedy = 'Check the URL. If it needs a password, clone it yourself, and add the directory.';
  throw new RpcError('clone_failed', `cannot clone ${url}: ${stderr.trim() || 'git was stopped'}`, remedy);
}

async function addClone(stateRoot: string, name: string, url: string): Promise<Added> {
  if (withoutCredentials(url) !== url) {
    throw new RpcError(
      'secret_in_params',
      'the URL holds credentials, which would be stored',
      'Leave them out, and use a git credential helper.',
    );
  }
  const known = findSame(readProjects(stateRoot), name, url);
  if (known) return known;
  const path = join(stateRoot, 'projects', name);
  const staging = existsSync(path) ? undefined : await cloneInto(join(stateRoot, 'projects'), url);
  try {
    return await editProjects(stateRoot, async (projects) => {
      const existing = findSame(projects, name, url);
      if (existing) return existing;
      if (staging && !existsSync(path)) renameSync(staging, path);
      // A clone that `project remove` left is reused as it is, with whatever work it holds.
      else if (normalizeRemote((await remoteOf(path)) ?? '') !== normalizeRemote(url))
        throw new RpcError(
          'already_set',
          `${path} is there, and is no clone of ${url}`,
          'Move it away, or give another name with --name.',
        );
      return register(projects, { name, path: realpathSync(path), remote: url });
    });
  } finally {
    if (staging) await removeTree(staging);
  }
}

/** `source` is a git URL or an absolute path. */
export async function addProject(stateRoot: string, source: string, given: string | undefined): Promise<Added> {
  if (!isUrl(source) && (!source.startsWith('/') || !statSync(source, { throwIfNoEntry: false })?.isDirectory())) {
    throw new RpcError(
      'file_unusable',
      `${source} is neither a git URL nor the absolute path of a directory`,
      'Give one of the two.',
    );
  }
  const location = isUrl(source) ? source : findRepository(source);
  const name = given ?? basename(normalizeRemote(location).replace(/.*:/, ''));
  if (!NAME.test(name)) {
    const remedy = 'Give it up to 64 letters, digits, dots, hyphens and underscores with --name.';
    throw new RpcError('bad_params', `"${name}" cannot be the name of a project`, remedy);
  }
  if (isUrl(location)) return addClone(stateRoot, name, location);
  if (!isCheckout(location) && ['HEAD', 'objects', 'refs'].every((part) => existsSync(join(location, part)))) {
    throw new RpcError(
      'file_unusable',
      `${location} is a bare repository, with no files to work on`,
      `To clone it, add file://${location}.`,
    );
  }
  const remote = await remoteOf(location);
  return editProjects(
    stateRoot,
    (projects) => findSame(projects, name, location) ?? register(projects, { name, path: location, remote }),
  );
}

export function removeProject(stateRoot: string, name: string): Promise<Project> {
  return editProjects(stateRoot, (projects) => {
    const project = findProject(stateRoot, name);
    projects.splice(
      projects.findIndex((each) => each.name === name),
      1,
    );
    return project;
  });
}

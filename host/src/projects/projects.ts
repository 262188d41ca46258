import { existsSync, readdirSync, realpathSync, renameSync, rmdirSync, rmSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { CrewError, findRepository, isCheckout, RpcError } from '@crewd/protocol';
import type { Project, Result } from '@crewd/protocol';
import { withFileLock } from '../system/file-lock.js';
import { ensurePrivateDirectory, writeDurably } from '../system/private-files.js';
import { scratchDirectoryIn } from '../system/scratch.js';
import { Git } from '../workspaces/git.js';
import { findProject, readProjects, REGISTRY_FILE, REGISTRY_VERSION, requirePresent } from './registry.js';

type Added = Result<'project/add'>;

const NAME = /^\w[\w.-]{0,63}$/;
const LOCK_WAIT_MS = 30_000;

function refusal(cause: string, remedy: string): RpcError {
  return new RpcError('invalid_params', cause, remedy);
}

/** By git's own rule: a colon before any slash makes it a remote. */
export function isUrl(source: string): boolean {
  return /^[^/]+:/.test(source);
}

function bare(remote: string): string {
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

/** The project of that name, if it is this very one. Another is refused. */
function sameAmong(projects: Project[], name: string, source: string): Added | undefined {
  const known = projects.find((project) => project.name === name);
  if (!known) return undefined;
  const isSame = isUrl(source) ? known.remote !== null && bare(known.remote) === bare(source) : known.path === source;
  if (isSame) return { ...known, path: requirePresent(known), added: false };
  const remedy = `Give this one another name with --name, or use \`crewd project remove ${name}\` first.`;
  throw refusal(`the project ${name} is already ${(isUrl(source) && known.remote) || known.path}`, remedy);
}

function enrol(projects: Project[], project: Omit<Project, 'addedAt'>): Added {
  projects.push({ ...project, addedAt: new Date().toISOString() });
  return { ...projects.at(-1)!, added: true };
}

/** The clone is made under another name, so that one which fails or is cut short is never taken for the project. */
async function cloneInto(parent: string, url: string): Promise<string> {
  ensurePrivateDirectory(parent);
  const staging = scratchDirectoryIn(parent, '.cloning');
  const { status, stderr } = await new Git(parent)
    .attempt(['clone', '--quiet', '--origin=origin', '--', url, staging])
    .catch((error: Error) => ({ status: null, stderr: error.message }));
  if (status === 0) return staging;
  rmSync(staging, { recursive: true, force: true });
  if (readdirSync(parent).length === 0) rmdirSync(parent);
  const remedy = 'Check the URL. If it needs a password, clone it yourself, and add the directory.';
  throw refusal(`cannot clone ${url}: ${stderr.trim() || 'git was stopped'}`, remedy);
}

async function addClone(stateRoot: string, name: string, url: string): Promise<Added> {
  if (withoutCredentials(url) !== url) {
    throw refusal(
      'the URL holds credentials, which would be stored',
      'Leave them out, and use a git credential helper.',
    );
  }
  const known = sameAmong(readProjects(stateRoot), name, url);
  if (known) return known;
  const path = join(stateRoot, 'projects', name);
  const staging = existsSync(path) ? undefined : await cloneInto(join(stateRoot, 'projects'), url);
  try {
    return await editProjects(stateRoot, async (projects) => {
      const rival = sameAmong(projects, name, url);
      if (rival) return rival;
      if (staging && !existsSync(path)) renameSync(staging, path);
      // One that `project remove` left is taken as it is, with whatever work it holds.
      else if (bare((await remoteOf(path)) ?? '') !== bare(url))
        throw refusal(`${path} is there, and is no clone of ${url}`, 'Move it away, or give another name with --name.');
      return enrol(projects, { name, path: realpathSync(path), remote: url });
    });
  } finally {
    if (staging) rmSync(staging, { recursive: true, force: true });
  }
}

/** `source` is a git URL or an absolute path. */
export async function addProject(stateRoot: string, source: string, given: string | undefined): Promise<Added> {
  if (!isUrl(source) && (!source.startsWith('/') || !statSync(source, { throwIfNoEntry: false })?.isDirectory())) {
    throw refusal(`${source} is neither a git URL nor the absolute path of a directory`, 'Give one of the two.');
  }
  const place = isUrl(source) ? source : findRepository(source);
  const name = given ?? basename(bare(place).replace(/.*:/, ''));
  if (!NAME.test(name)) {
    const remedy = 'Give it up to 64 letters, digits, dots, hyphens and underscores with --name.';
    throw refusal(`"${name}" cannot be the name of a project`, remedy);
  }
  if (isUrl(place)) return addClone(stateRoot, name, place);
  if (!isCheckout(place) && ['HEAD', 'objects', 'refs'].every((part) => existsSync(join(place, part)))) {
    throw refusal(`${place} is a bare repository, with no files to work on`, `To clone it, add file://${place}.`);
  }
  const remote = await remoteOf(place);
  return editProjects(
    stateRoot,
    (projects) => sameAmong(projects, name, place) ?? enrol(projects, { name, path: place, remote }),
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

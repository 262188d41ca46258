import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CrewError, messageOf, RpcError } from '@crewd/protocol';
import type { Project } from '@crewd/protocol';

export const REGISTRY_FILE = 'projects.json';
export const REGISTRY_VERSION = 1;

function isProject(value: unknown): value is Project {
  const { name, path } = (value ?? {}) as Partial<Project>;
  return typeof name === 'string' && typeof path === 'string';
}

function parseProjects(text: string): Project[] {
  const { version, projects } = JSON.parse(text) as { version: unknown; projects: unknown };
  if (typeof version === 'number' && version > REGISTRY_VERSION) throw new Error('a newer crewd wrote it');
  if (version === REGISTRY_VERSION && Array.isArray(projects) && projects.every(isProject)) return projects;
  throw new Error('it is not a list of projects');
}

/** Reads the list of projects. An unreadable file is an error, so that no write can replace it. */
export function readProjects(stateRoot: string): Project[] {
  const file = join(stateRoot, REGISTRY_FILE);
  try {
    return existsSync(file) ? parseProjects(readFileSync(file, 'utf8')) : [];
  } catch (error) {
    throw new CrewError(
      `cannot read ${file}: ${messageOf(error)}`,
      'It was left untouched. Mend it, or move it aside.',
    );
  }
}

export function findProject(stateRoot: string, name: string): Project {
  const projects = readProjects(stateRoot);
  const project = projects.find((each) => each.name === name);
  if (project) return project;
  const names = projects.map((each) => each.name).join(', ');
  const remedy = names ? `Use one of ${names}.` : 'Add it with `crewd project add`.';
  throw new RpcError('not_found', `there is no project "${name}"`, remedy);
}

export function requirePresent({ name, path }: Project): string {
  if (existsSync(path)) return path;
  const remedy = `Put it back, or use \`crewd project remove ${name}\` and add it again.`;
  throw new RpcError('repository_gone', `the directory of the project ${name} is gone: ${path}`, remedy);
}

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Invocation } from '../../core/commands/invocation.js';
import { table } from '../../core/commands/output.js';
import { addProject, isUrl, removeProject } from './projects.js';
import { readProjects } from './registry.js';

export async function add(invocation: Invocation): Promise<void> {
  const given = invocation.args[0]!;
  if (given === '') throw invocation.misuse('the path or URL is empty');
  // Ctrl-C ends git, and this process then removes the unfinished clone.
  process.once('SIGINT', () => undefined);
  const source = isUrl(given) && !existsSync(given) ? given : resolve(given);
  const project = await addProject(invocation.stateRoot, source, invocation.text('--name'));
  invocation.report(project, `${project.added ? 'added' : 'already added:'} ${project.name} at ${project.path}`);
}

export function list(invocation: Invocation): void {
  const projects = readProjects(invocation.stateRoot);
  const rows = projects.map(({ name, path, remote }) => [
    name,
    existsSync(path) ? path : `${path} (gone)`,
    remote ?? '',
  ]);
  const none = 'No projects yet. Add one with `crewd project add <path or git URL>`.';
  invocation.report({ projects }, rows.length > 0 ? table([['NAME', 'PATH', 'REMOTE'], ...rows]) : none);
}

export async function remove(invocation: Invocation): Promise<void> {
  const project = await removeProject(invocation.stateRoot, invocation.args[0]!);
  invocation.report(project, `removed ${project.name}; its files stay in ${project.path}`);
}

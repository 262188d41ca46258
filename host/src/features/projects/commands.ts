import { JSON_OUTPUT, STATE_DIR } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';
import { findProject, readProjects, requirePresent } from './registry.js';

export function projectPath(stateRoot: string, name: string): string {
  return requirePresent(findProject(stateRoot, name));
}

export function projectNames(stateRoot: string): string[] {
  return readProjects(stateRoot).map(({ name }) => name);
}

export const PROJECT_COMMANDS: Command[] = [
  {
    usage: 'project add <source>',
    summary: 'Give a repository a name, by its path or by a git URL to clone',
    flags: [['--name <name>', 'Its name (default: the last part of the source)'], JSON_OUTPUT, STATE_DIR],
    examples: ['crewd project add ~/src/shop', 'crewd project add git@example.com:team/shop.git --name store'],
    load: async () => (await import('./actions.js')).add,
  },
  {
    usage: 'project list',
    summary: 'List the projects',
    flags: [JSON_OUTPUT, STATE_DIR],
    examples: ['crewd project list'],
    load: async () => (await import('./actions.js')).list,
  },
  {
    usage: 'project remove <project>',
    summary: "Forget a project's name; its files and records stay",
    flags: [JSON_OUTPUT, STATE_DIR],
    examples: ['crewd project remove shop'],
    load: async () => (await import('./actions.js')).remove,
  },
];

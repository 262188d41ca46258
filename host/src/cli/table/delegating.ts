import type { CommandGroup } from '../command.js';
import { CLIENT, JSON_OUTPUT, STATE_DIR, TEXT_FILE } from './shared-flags.js';

export const DELEGATING: CommandGroup = {
  title: 'Tasks and projects',
  commands: [
    {
      usage: 'brief show <task>',
      summary: "Print a task's brief",
      flags: [['--revision <number>', 'Which revision, from 1 (default: the latest)'], ...CLIENT],
      examples: ['crewd brief show 3f2a > brief.md'],
      load: async () => (await import('../commands/brief.js')).show,
    },
    {
      usage: 'brief revise <task> [text]',
      summary: "Replace a task's brief with a new revision, and tell its live workers",
      flags: [TEXT_FILE, ...CLIENT],
      examples: ['crewd brief revise 3f2a --file brief.md'],
      load: async () => (await import('../commands/brief.js')).revise,
    },
    {
      usage: 'brief status <task>',
      summary: 'Say which workers have adopted the latest revision',
      flags: CLIENT,
      examples: ['crewd brief status 3f2a'],
      load: async () => (await import('../commands/brief.js')).showStatus,
    },
    {
      usage: 'context <task>',
      summary: 'Print a short view of a task, which names every open decision',
      flags: [
        ['--role <role>', 'Whose view: leader (default), worker or reviewer', ['leader', 'worker', 'reviewer']],
        ['--since <cursor>', 'Only what has changed since the view that gave this cursor'],
        ['--max-chars <number>', 'The most to print, apart from the ids of open decisions (default: 3400); 0 for all'],
        ...CLIENT,
      ],
      examples: ['crewd context 3f2a --role reviewer'],
      load: async () => (await import('../commands/context.js')).context,
    },
    {
      usage: 'note <task> [text]',
      summary: 'Add a note to a task, for whoever reads its context',
      flags: [TEXT_FILE, ...CLIENT],
      examples: ['crewd note 3f2a "The migration must stay reversible"'],
      load: async () => (await import('../commands/context.js')).note,
    },
    {
      usage: 'project add <source>',
      summary: 'Give a repository a name, by its path or by a git URL to clone',
      flags: [['--name <name>', 'Its name (default: the last part of the source)'], JSON_OUTPUT, STATE_DIR],
      examples: ['crewd project add ~/src/shop', 'crewd project add git@example.com:team/shop.git --name store'],
      load: async () => (await import('../commands/project.js')).add,
    },
    {
      usage: 'project list',
      summary: 'List the projects',
      flags: [JSON_OUTPUT, STATE_DIR],
      examples: ['crewd project list'],
      load: async () => (await import('../commands/project.js')).list,
    },
    {
      usage: 'project remove <project>',
      summary: "Forget a project's name; its files and records stay",
      flags: [JSON_OUTPUT, STATE_DIR],
      examples: ['crewd project remove shop'],
      load: async () => (await import('../commands/project.js')).remove,
    },
  ],
};

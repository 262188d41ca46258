import { CLIENT, REPOSITORY_FLAGS } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';

export const OVERVIEW_COMMANDS: Command[] = [
  {
    usage: 'log <run>',
    summary: "Print a run's conversation: prompts, answers, tool calls and approvals",
    flags: [['--follow', 'Go on printing until the run ends'], ...CLIENT],
    examples: ['crewd log parser | less', 'crewd log 3f2a --follow'],
    load: async () => (await import('./log-command.js')).log,
  },
  {
    usage: 'path <run>',
    summary: "Print the directory of a run's workspace",
    flags: CLIENT,
    examples: ['crewd path parser'],
    load: async () => (await import('./workspace-commands.js')).path,
  },
  {
    usage: 'exec <run> [...command]',
    summary: "Run a command in a run's workspace, and exit as it does",
    flags: REPOSITORY_FLAGS,
    examples: ['crewd exec parser -- npm test'],
    load: async () => (await import('./workspace-commands.js')).exec,
  },
];

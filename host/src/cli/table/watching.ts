import type { CommandGroup } from '../command.js';
import { ALL, CLIENT, PANE, PLACE } from './shared-flags.js';

export const WATCHING: CommandGroup = {
  title: 'Watching them',
  commands: [
    {
      usage: 'runs',
      summary: "List the repository's runs",
      flags: [['--watch', 'Keep the table up to date, with the runs that need you first'], ALL, ...CLIENT],
      examples: ['crewd runs --watch', 'crewd runs --all --json'],
      load: async () => (await import('../commands/inspect.js')).runs,
    },
    {
      usage: 'show <run>',
      summary: 'Describe one run',
      flags: CLIENT,
      examples: ['crewd show 3f2a'],
      load: async () => (await import('../commands/inspect.js')).show,
    },
    {
      usage: 'attach <run>',
      summary: "Watch a worker's terminal and type into it; Ctrl-] detaches",
      flags: [
        ['--socket <path>', 'Connect straight to an attach socket'],
        ['--hold', 'When the worker ends, keep its last screen until a key is pressed'],
        ...PLACE,
      ],
      examples: ['crewd attach 3f2a'],
      load: async () => (await import('../commands/attach.js')).attach,
    },
    {
      usage: 'reopen <run>',
      summary: 'Open a pane on a live worker again',
      flags: [...PANE, ...CLIENT],
      examples: ['crewd reopen 3f2a --placement tab'],
      load: async () => (await import('../commands/attach.js')).reopen,
    },
    {
      usage: 'monitor',
      summary: 'Print every event, and then each new one, until interrupted',
      flags: [
        ['--run-id <run>', "Only this run's events"],
        ['--json', 'Print each envelope as one line of JSON'],
        ...PLACE,
      ],
      examples: ['crewd monitor --run-id 3f2a'],
      load: async () => (await import('../commands/monitor.js')).monitor,
    },
    {
      usage: 'dashboard',
      summary: "Print the link to the repository's dashboard, or say how to turn it on",
      flags: [['--json', 'Print it as JSON'], ...PLACE],
      examples: ['crewd dashboard'],
      load: async () => (await import('../commands/dashboard.js')).dashboard,
    },
  ],
};

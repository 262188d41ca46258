import { JSON_OUTPUT, STATE_DIR } from '../../core/commands/command.js';
import type { Command, Flag } from '../../core/commands/command.js';

const INSTALL: Flag = ['--install', "Install this release of Crew there, with the machine's npm"];

export const MACHINE_COMMANDS: Command[] = [
  {
    usage: 'machine add <name> <url>',
    runsPlugins: true,
    summary: 'Add a machine to run workers on, and check what it has',
    flags: [
      INSTALL,
      ['--crewd <command>', "Crew's command there, if that is not on its PATH"],
      ['--env <name>', 'A variable that the command which reaches it needs; may be repeated'],
      JSON_OUTPUT,
      STATE_DIR,
    ],
    examples: [
      'crewd machine add big ssh://me@big.example.com --install',
      'crewd machine add box "exec:docker exec -i box"',
    ],
    load: async () => (await import('./actions.js')).add,
  },
  {
    usage: 'machine check <name>',
    runsPlugins: true,
    summary: 'Check the link to a machine, and Node, git, Crew and the vendors there',
    flags: [INSTALL, JSON_OUTPUT, STATE_DIR],
    examples: ['crewd machine check big'],
    load: async () => (await import('./actions.js')).check,
  },
  {
    usage: 'machine list',
    summary: 'List the machines, without reaching any',
    flags: [JSON_OUTPUT, STATE_DIR],
    examples: ['crewd machine list'],
    load: async () => (await import('./actions.js')).list,
  },
  {
    usage: 'machine remove <name>',
    runsPlugins: true,
    summary: 'Forget a machine',
    flags: [['--force', 'Even if it has open runs or workspaces'], JSON_OUTPUT, STATE_DIR],
    examples: ['crewd machine remove big'],
    load: async () => (await import('./actions.js')).remove,
  },
];

export const PROXY_COMMANDS: Command[] = [
  {
    usage: 'proxy',
    runsPlugins: true,
    summary: 'The far end of a link; the crewd on another computer runs it',
    flags: [
      ['--origin <id>', "Join standard input and output to the daemon for that computer's repository"],
      ['--name <name>', "The name of that repository's folder"],
      ['--object-format <format>', 'sha1 or sha256', ['sha1', 'sha256']],
      ['--socket <path>', "Join them to that worker's terminal"],
      ['--check', 'Print what this machine has, as JSON'],
      STATE_DIR,
    ],
    examples: ['crewd proxy --check'],
    load: async () => (await import('./proxy.js')).proxy,
  },
];

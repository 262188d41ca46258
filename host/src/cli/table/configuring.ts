import type { CommandGroup } from '../command.js';
import { PLACE } from './shared-flags.js';

export const CONFIGURING: CommandGroup = {
  title: 'Setting up',
  commands: [
    {
      usage: 'doctor',
      runsPlugins: true,
      summary: 'Check the installation, the config, the vendors and the records',
      flags: [
        ['--config <path>', 'A crew.json layer, in place of the usual two; repeat it'],
        ['--json', 'Print the report as JSON'],
        ...PLACE,
      ],
      examples: ['crewd doctor'],
      load: async () => (await import('../commands/doctor.js')).doctor,
    },
    {
      usage: 'config init',
      summary: "Write a crew.json with today's defaults, and its schema for editors",
      flags: [
        ['--global', "The user's, in place of the repository's"],
        ['--force', 'Replace an existing file'],
        ...PLACE,
      ],
      examples: ['crewd config init --global'],
      load: async () => (await import('../commands/config.js')).init,
    },
    {
      usage: 'config print',
      summary: 'Print the config',
      flags: [
        ['--effective', 'The layers, merged (the default)'],
        ['--defaults', 'The built-in defaults'],
        ['--schema', 'Its JSON Schema'],
        ...PLACE,
      ],
      examples: ['crewd config print --defaults'],
      load: async () => (await import('../commands/config.js')).show,
    },
    {
      usage: 'config path',
      summary: 'List the config layers, lowest precedence first',
      flags: PLACE,
      examples: ['crewd config path'],
      load: async () => (await import('../commands/config.js')).listLayers,
    },
    {
      usage: 'config trust',
      summary: "Allow the project's crew.json, as it is now, to run code and widen permissions",
      flags: [['--config <path>', 'A layer inside the repository (default: .omp/crew.json)'], ...PLACE],
      examples: ['crewd config trust'],
      load: async () => (await import('../commands/config.js')).trust,
    },
    {
      usage: 'completion <shell>',
      summary: 'Print the script that completes these commands in bash, zsh or fish',
      flags: [['--words <text>', 'Print what can end this command line, as that script asks']],
      examples: ['source <(crewd completion bash)', 'crewd completion fish > ~/.config/fish/completions/crewd.fish'],
      load: async () => (await import('../commands/completion.js')).completion,
    },
    {
      usage: 'version',
      summary: 'Print the version',
      flags: [],
      examples: ['crewd version'],
      load: async () => (await import('../commands/about.js')).version,
    },
  ],
};

import { REPOSITORY_FLAGS } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';

export const DOCTOR_COMMANDS: Command[] = [
  {
    usage: 'doctor',
    runsPlugins: true,
    summary: 'Check the installation, the config, the vendors and the records',
    flags: [
      ['--config <path>', 'A crew.json layer, in place of the usual two; repeat it'],
      ['--json', 'Print the report as JSON'],
      ...REPOSITORY_FLAGS,
    ],
    examples: ['crewd doctor'],
    load: async () => (await import('./doctor.js')).doctor,
  },
];

import { CLIENT, SINCE } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';

export const COST_COMMANDS: Command[] = [
  {
    usage: 'cost',
    summary: 'Show what runs have cost, as vendors state it or as estimated from their tokens',
    flags: [SINCE, ['--by <group>', 'One row for each adapter (the default), task or day'], ...CLIENT],
    examples: ['crewd cost --since today', 'crewd cost --since 7d --by day'],
    load: async () => (await import('./cost-command.js')).showCost,
  },
];

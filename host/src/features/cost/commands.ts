import type { Command } from '../../core/commands/command.js';

export const COST_COMMANDS: Command[] = [];

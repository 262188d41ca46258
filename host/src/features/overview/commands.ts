import type { Command } from '../../core/commands/command.js';

export const OVERVIEW_COMMANDS: Command[] = [];

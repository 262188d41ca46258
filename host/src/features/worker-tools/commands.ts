import { REPOSITORY_FLAGS } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';

export const WORKER_TOOL_COMMANDS: Command[] = [
  {
    usage: 'coordination-mcp',
    summary: "Serve a worker's tools over MCP; Crew starts this inside each worker",
    flags: [['--run-id <id>', "The worker's run (required)"], ...REPOSITORY_FLAGS],
    examples: ['crewd coordination-mcp --run-id RUN'],
    load: async () => (await import('./tool-server.js')).coordinationMcp,
  },
];

import type { CommandGroup } from '../command.js';
import { PLACE } from './shared-flags.js';

export const INTEGRATING: CommandGroup = {
  title: 'For programs and agents',
  commands: [
    {
      usage: 'mcp',
      summary: "Serve the leader's tools over MCP, so that any MCP client can lead",
      flags: PLACE,
      examples: ['crewd mcp --project shop'],
      load: async () => (await import('../commands/mcp.js')).mcp,
    },
    {
      usage: 'extension path',
      summary: 'Print the directory of the extension with which an agent leads',
      flags: [],
      examples: ['crewd extension path'],
      load: async () => (await import('../commands/about.js')).extensionPath,
    },
    {
      usage: 'rpc <method> [json]',
      summary: 'Call any protocol method and print its result',
      flags: [['--json', 'Changes nothing'], ...PLACE],
      examples: [`crewd rpc events/replay '{"limit":10}'`],
      load: async () => (await import('../commands/rpc.js')).rpc,
    },
    {
      usage: 'schema',
      summary: "Print the protocol's JSON Schema",
      flags: [],
      examples: ['crewd schema > crew.schema.json'],
      load: async () => (await import('../commands/about.js')).schema,
    },
    {
      usage: 'coordination-mcp',
      summary: "Serve a worker's tools over MCP; Crew starts this inside each worker",
      flags: [['--run-id <id>', "The worker's run (required)"], ...PLACE],
      examples: ['crewd coordination-mcp --run-id RUN'],
      load: async () => (await import('../commands/coordination-mcp.js')).coordinationMcp,
    },
  ],
};

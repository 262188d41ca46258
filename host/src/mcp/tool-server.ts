import { once } from 'node:events';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { CallToolRequestSchema, ErrorCode, ListToolsRequestSchema, McpError } from '@modelcontextprotocol/sdk/types.js';
import type { CallToolResult, Tool } from '@modelcontextprotocol/sdk/types.js';
import { INSTALLATION } from '../system/installation.js';
import { LineTransport } from './line-transport.js';

export interface ServedTool extends Pick<Tool, 'name' | 'description' | 'inputSchema'> {
  call(input: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult>;
}

/**
 * Serves tools over standard input and output until the input ends. It uses the SDK's low-level server, since the
 * tools come with JSON Schemas and the daemon does the checking.
 */
export async function serveTools(tools: ServedTool[], instructions: string): Promise<void> {
  const server = new Server(
    { name: 'crew', version: INSTALLATION.version },
    { capabilities: { tools: {} }, instructions },
  );
  server.setRequestHandler(ListToolsRequestSchema, () => ({
    tools: tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema })),
  }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }, { signal }) => {
    const tool = tools.find(({ name }) => name === params.name);
    if (!tool) throw new McpError(ErrorCode.InvalidParams, `there is no tool ${params.name}`);
    return tool.call(params.arguments ?? {}, signal);
  });
  const ended = once(process.stdin, 'end');
  await server.connect(new LineTransport());
  await ended;
}

import { once } from 'node:events';
import { messageOf } from '@crewd/protocol';
import type { CrewError } from '@crewd/protocol';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { CallToolRequestSchema, ErrorCode, ListToolsRequestSchema, McpError } from '@modelcontextprotocol/sdk/types.js';
import type { CallToolResult, Tool } from '@modelcontextprotocol/sdk/types.js';
import { INSTALLATION } from '../system/installation.js';

export interface ServedTool extends Pick<Tool, 'name' | 'description' | 'inputSchema'> {
  call(input: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult>;
}

/** What a model is told of a method's outcome. */
export async function toolResult(method: string, call: () => Promise<unknown>): Promise<CallToolResult> {
  try {
    return { content: [{ type: 'text', text: `${method}: ${JSON.stringify(await call())}` }] };
  } catch (error) {
    const { remedy = '' } = error as Partial<CrewError>;
    const text = `${method} failed: ${messageOf(error)}\n${remedy}`.trim();
    return { content: [{ type: 'text', text }], isError: true };
  }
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
  await server.connect(new StdioServerTransport());
  await ended;
}

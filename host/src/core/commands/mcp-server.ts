import { once } from 'node:events';
import { LIMITS, LineSplitter } from '@crewd/protocol';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import {
  CallToolRequestSchema,
  ErrorCode,
  JSONRPCMessageSchema,
  ListToolsRequestSchema,
  McpError,
} from '@modelcontextprotocol/sdk/types.js';
import type { CallToolResult, JSONRPCMessage, Tool } from '@modelcontextprotocol/sdk/types.js';
import { INSTALLATION } from '../../system/installation.js';

const SHAPE_REMEDY = 'Send one JSON-RPC 2.0 object a line, with its params as an object.';

function write(message: object): void {
  process.stdout.write(`${JSON.stringify(message)}\n`);
}

function refuse(id: unknown, code: ErrorCode, message: string): void {
  write({
    jsonrpc: '2.0',
    id: typeof id === 'string' || Number.isSafeInteger(id) ? id : null,
    error: { code, message },
  });
}

/**
 * Carries MCP over standard input and output. The SDK's own transport does not answer a bad line, and stops reading
 * after a long one.
 */
export class LineTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;

  start(): Promise<void> {
    const overLimit = `the line is over the limit of ${LIMITS.frameBytes} bytes. Put long text in a file, and name that.`;
    const lines = new LineSplitter(LIMITS.frameBytes, {
      line: (text) => this.receive(text),
      overflow: () => refuse(null, ErrorCode.InvalidRequest, overLimit),
    });
    process.stdin.on('data', (chunk: Buffer) => lines.push(chunk));
    return Promise.resolve();
  }

  send(message: JSONRPCMessage): Promise<void> {
    return Promise.resolve(write(message));
  }

  close(): Promise<void> {
    process.stdin.destroy();
    return Promise.resolve(this.onclose?.());
  }

  private receive(text: string): void {
    let value: { id?: unknown; method?: unknown } | null;
    try {
      value = JSON.parse(text) as typeof value;
    } catch {
      return refuse(null, ErrorCode.ParseError, `the line is not valid JSON. ${SHAPE_REMEDY}`);
    }
    const { data: message } = JSONRPCMessageSchema.safeParse(value);
    if (!message)
      return refuse(value?.id, ErrorCode.InvalidRequest, `the line is not a message of MCP. ${SHAPE_REMEDY}`);
    // Refuses a malformed call here, because the SDK would report it as an internal error.
    if (value?.method === 'tools/call' && 'id' in message && !CallToolRequestSchema.safeParse(message).success) {
      return refuse(message.id, ErrorCode.InvalidParams, 'tools/call takes a "name", and "arguments" as an object.');
    }
    this.onmessage?.(message);
  }
}

export interface ServedTool extends Pick<Tool, 'name' | 'description' | 'inputSchema' | 'annotations'> {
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
    tools: tools.map(({ name, description, inputSchema, annotations }) => ({
      name,
      description,
      inputSchema,
      annotations,
    })),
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

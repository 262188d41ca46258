import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import { CallToolRequestSchema, ErrorCode, JSONRPCMessageSchema } from '@modelcontextprotocol/sdk/types.js';
import type { JSONRPCMessage } from '@modelcontextprotocol/sdk/types.js';
import { LIMITS, LineSplitter } from '@crewd/protocol';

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

/** MCP on standard input and output. The SDK's own transport answers no bad line, and goes deaf after a long one. */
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
    // The SDK would call this an internal error.
    if (value?.method === 'tools/call' && 'id' in message && !CallToolRequestSchema.safeParse(message).success) {
      return refuse(message.id, ErrorCode.InvalidParams, 'tools/call takes a "name", and "arguments" as an object.');
    }
    this.onmessage?.(message);
  }
}

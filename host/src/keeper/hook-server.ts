import { createServer } from 'node:http';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { MAX_EVIDENCE_BYTES } from '@crewd/protocol/keeper';
import { parseOrNull } from './bridge-server.js';
import type { BridgeServer } from './bridge-server.js';
import type { FactLog } from './fact-log.js';

/**
 * Accepts hook calls as `POST /notify/NAME` or `POST /ask/NAME`, and forwards `/bridge` to the bridge server. An `ask`
 * call stays open until its reply, even while no daemon is connected.
 */
export class HookServer {
  /** Node's timeouts are off, because they would count the time that the machine slept. */
  readonly server: Server = createServer(
    { requestTimeout: 0, headersTimeout: 0, keepAliveTimeout: 0 },
    (request, response) => this.receive(request, response),
  );
  private readonly waiting = new Map<string, ServerResponse>();
  private readonly facts: FactLog;
  private readonly bridge: BridgeServer;
  private calls: number = 0;

  constructor(facts: FactLog, bridge: BridgeServer) {
    this.facts = facts;
    this.bridge = bridge;
  }

  /** Answers an `ask` call. Returns false if that call is no longer waiting. */
  reply(callId: string, output: string): boolean {
    const response = this.waiting.get(callId);
    this.waiting.delete(callId);
    response?.end(output);
    return response !== undefined;
  }

  private receive(request: IncomingMessage, response: ServerResponse): void {
    const [, after] = /^\/bridge\?after=(\d+)$/.exec(request.url ?? '') ?? [];
    if (after !== undefined) return this.bridge.poll(Number(after), response);
    const [, mode, name = ''] = (request.url ?? '').split('/');
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= MAX_EVIDENCE_BYTES) chunks.push(chunk);
    });
    request.on('error', () => response.destroy());
    request.on('end', () => {
      const payload = parseOrNull(Buffer.concat(chunks).toString('utf8'));
      if (bytes > MAX_EVIDENCE_BYTES) {
        this.facts.add({ kind: 'dropped', what: `a ${name || mode} hook call of ${bytes} bytes` });
      } else if (mode === 'bridge') {
        const messages: unknown[] = [payload].flat();
        for (const message of messages) this.bridge.receive(message, Math.ceil(bytes / messages.length));
      } else {
        const callId = `hook-${++this.calls}`;
        if (this.facts.add({ kind: 'hook', name, payload, callId }, bytes) && mode === 'ask')
          return this.hold(callId, response);
      }
      response.end();
    });
  }

  private hold(callId: string, response: ServerResponse): void {
    this.waiting.set(callId, response);
    response.on('close', () => {
      if (this.waiting.delete(callId)) this.facts.add({ kind: 'hookHangUp', callId });
    });
  }
}

import { createServer } from 'node:http';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { MAX_EVIDENCE_BYTES } from '@crewd/protocol/keeper';
import type { FactLog } from './fact-log.js';

export function parseOrNull(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** Takes hook calls as `POST /notify/NAME` or `POST /ask/NAME`. An ask stays open, daemon or not, until its reply. */
export class HookServer {
  readonly server: Server = createServer((request, response) => this.receive(request, response));
  private readonly waiting = new Map<string, ServerResponse>();
  private readonly facts: FactLog;
  private calls: number = 0;

  constructor(facts: FactLog) {
    this.facts = facts;
  }

  /** False when that call no longer waits. */
  reply(callId: string, output: string): boolean {
    const response = this.waiting.get(callId);
    this.waiting.delete(callId);
    response?.end(output);
    return response !== undefined;
  }

  private receive(request: IncomingMessage, response: ServerResponse): void {
    const [, mode, name = ''] = (request.url ?? '').split('/');
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= MAX_EVIDENCE_BYTES) chunks.push(chunk);
    });
    request.on('error', () => response.destroy());
    request.on('end', () => {
      if (bytes > MAX_EVIDENCE_BYTES) {
        this.facts.add({ kind: 'dropped', what: `a ${name} hook call of ${bytes} bytes` });
        response.end();
        return;
      }
      const callId = `hook-${++this.calls}`;
      const payload = parseOrNull(Buffer.concat(chunks).toString('utf8'));
      if (!this.facts.add({ kind: 'hook', name, payload, callId }, bytes) || mode !== 'ask') {
        response.end();
        return;
      }
      this.waiting.set(callId, response);
      response.on('close', () => {
        if (this.waiting.delete(callId)) this.facts.add({ kind: 'hookHangUp', callId });
      });
    });
  }
}

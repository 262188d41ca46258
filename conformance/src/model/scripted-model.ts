import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Completion, WireFormat } from '@crewd/protocol/plugin';
import { anthropicMessages } from './anthropic-messages.js';
import { openAiChat, openAiResponses } from './openai.js';
import { requestOf } from './script.js';
import type { ModelRequest, Reply, Script } from './script.js';

const WIRE_FORMATS: WireFormat[] = [anthropicMessages, openAiResponses, openAiChat];
/** Realistic counts: each call sends the system prompt and the tools again, nearly all from the cache. */
export const DEFAULT_USAGE: Completion['usage'] = { inputTokens: 24_000, cachedInputTokens: 22_500, outputTokens: 180 };
const HOUSEKEEPING_REPLY: Reply = {
  text: '{"title":"Scripted session"}',
  usage: { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0 },
};
/** Every format needs at most this many closing frames to tell the vendor that a reply is complete. */
const CLOSING_FRAMES = 2;

/** A loopback server that stands in for a model provider: it plays a script and records what it was sent. */
export class ScriptedModel {
  /** The requests that reached the script, oldest first. */
  readonly requests: ModelRequest[] = [];
  script: Script;
  /** Replaces the format's own status for a quota error. */
  quotaStatus: number | undefined;
  private readonly formats: WireFormat[];
  private readonly server: Server = createServer((incoming, response) => {
    this.answer(incoming, response).catch((error: unknown) => {
      if (!response.headersSent) response.writeHead(400);
      response.end(`The scripted model failed: ${String(error)}`);
    });
  });

  private constructor(script: Script, formats: WireFormat[]) {
    this.script = script;
    this.formats = formats;
  }

  /** Starts the server on a free port. `formats` are the wire formats that plugins add. */
  static async start(script: Script, formats: WireFormat[] = []): Promise<ScriptedModel> {
    const model = new ScriptedModel(script, [...formats, ...WIRE_FORMATS]);
    await once(model.server.listen(0, '127.0.0.1'), 'listening');
    return model;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  async close(): Promise<void> {
    const closed = once(this.server.close(), 'close');
    this.server.closeAllConnections();
    await closed;
  }

  private async answer(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = incoming.url!.split('?')[0]!;
    const format = this.formats.find((candidate) => candidate.serves(path));
    if (!format || incoming.method !== 'POST') {
      response.writeHead(404).end();
      return;
    }
    const body = await json(incoming);
    const conversation = format.read(body, path);
    const request = requestOf(conversation, body);
    if (!conversation.housekeeping) this.requests.push(request);
    const reply = conversation.housekeeping ? HOUSEKEEPING_REPLY : this.script(request);
    await reply.after;
    if (reply.delayMs) await sleep(reply.delayMs, undefined, { ref: false });

    if (reply.failure) {
      const { status, headers, body: error } = format.fail(reply.failure, reply.resetsAt);
      response.writeHead((reply.failure === 'quota' && this.quotaStatus) || status, {
        'content-type': 'application/json',
        'retry-after': '0',
        ...headers,
      });
      response.end(JSON.stringify(error));
      return;
    }
    const frames = format.stream({
      id: randomBytes(12).toString('hex'),
      model: request.model,
      text: [reply.text ?? []].flat(),
      reasoning: reply.reasoning,
      tools: [reply.tool ?? []].flat(),
      usage: reply.usage ?? DEFAULT_USAGE,
    });
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const frame of frames.slice(0, -CLOSING_FRAMES)) response.write(frame);
    await reply.finishAfter;
    response.end(frames.slice(-CLOSING_FRAMES).join(''));
  }
}

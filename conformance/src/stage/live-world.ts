import { setTimeout as sleep } from 'node:timers/promises';
import type { ModelRequest, Script } from '../model/script.js';
import type { ScriptedModel } from '../model/scripted-model.js';
import { readTraces } from '../recording/recorder.js';
import type { World } from './world.js';

const POLL_MS = 15;

/** A real vendor, with a scripted model or the user's own. It keeps what a recording would need. */
export class LiveWorld implements World {
  readonly env: Record<string, string>;
  readonly witnessed: Record<string, unknown> = {};
  readonly ownTexts: string[] = [];
  private readonly model: ScriptedModel | undefined;
  private readonly traceDirectory: string | undefined;
  private isClosed: boolean = false;

  constructor(env: Record<string, string>, model?: ScriptedModel, traceDirectory?: string) {
    this.env = env;
    this.model = model;
    this.traceDirectory = traceDirectory;
  }

  get home(): string {
    return this.env.HOME!;
  }

  get requests(): ModelRequest[] {
    return this.model?.requests ?? [];
  }

  play(script: Script): void {
    if (!this.model) return;
    this.model.script = (request) => {
      const reply = script(request);
      this.ownTexts.push([reply.text ?? []].flat().join(''), reply.reasoning ?? '');
      return reply;
    };
  }

  note(text: string): void {
    this.ownTexts.push(text);
  }

  async meet(name: string, hasArrived: () => boolean): Promise<void> {
    while (!hasArrived() && !this.isClosed) await sleep(POLL_MS);
    if (this.traceDirectory && !this.isClosed)
      readTraces(this.traceDirectory).at(-1)!.file.append({ kind: 'meet', name });
  }

  async witness<Value>(name: string, look: () => Value | Promise<Value>): Promise<Value> {
    return (this.witnessed[name] = await look());
  }

  holdUp(): undefined {
    return undefined;
  }

  close(): void {
    this.isClosed = true;
  }
}

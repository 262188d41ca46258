import { execFileSync } from 'node:child_process';
import type { Envelope, Result } from '@crewd/protocol';
import type { Adapter } from '@crewd/protocol/plugin';
import type { Script } from '../model/script.js';
import type { Sandbox } from '../sandbox/sandbox.js';
import { PARTS } from './parts.js';

const WAIT_SECONDS = '120';
const NAME_COLUMNS = 9;
const DETAIL_CHARS = 70;

export interface Player {
  name: string;
  adapter: Adapter;
}

function scriptFor(cast: Player[], written: Promise<unknown>): Script {
  return ({ prompt, step, toolResults }) => {
    const index = PARTS.findIndex((part) => prompt.includes(part.prompt));
    // Some vendors hand a tool's result on as a JSON string.
    const learn = (pattern: RegExp): string => pattern.exec(toolResults.join('\n').replaceAll('\\"', '"'))![1]!;
    return PARTS[index]!.steps[step]!({ tools: cast[index]!.adapter.scripted!, learn, written });
  };
}

function progressOf({ event }: Envelope): string | undefined {
  if (event.type === 'runTurnStarted') return 'working';
  if (event.type === 'adapterTurnEvent') return `turn ended (${event.payload.outcome})`;
  if (event.type === 'adapterToolEvent' && event.payload.ok === null) return `calls ${event.payload.name}`;
  if (event.type === 'approvalEvent' && event.payload.request) return `needs approval: ${event.payload.action}`;
  if (event.type !== 'messageEvent' || event.payload.message?.direction !== 'toLeader') return undefined;
  return `tells you: ${event.payload.message.payload}`;
}

/** Plays the person: it types `crewd` commands, and shows them. */
export class Story {
  private readonly sandbox: Sandbox;
  /** One for each part. */
  private readonly cast: Player[];
  private readonly runIds: string[] = [];
  private readonly approvals: Promise<unknown>[] = [];

  constructor(sandbox: Sandbox, players: Player[]) {
    this.sandbox = sandbox;
    this.cast = PARTS.map((_part, index) => players[index % players.length]!);
  }

  /** Rejects if any step goes wrong. */
  async tell(): Promise<void> {
    let markWritten!: () => void;
    this.sandbox.model.script = scriptFor(this.cast, new Promise<void>((resolve) => (markWritten = resolve)));
    await this.followProgress();
    console.log('\nFour workers start on one task, each in a git worktree of its own.');
    for (const [index, { prompt }] of PARTS.entries()) await this.start(this.cast[index]!.name, prompt);
    const waits = this.runIds.map((runId) =>
      this.quietly<Result<'run/wait'>>('wait', runId, '--timeout', WAIT_SECONDS),
    );
    void waits[0]!.then(markWritten, markWritten);
    const answers = await Promise.all(waits);
    await Promise.all(this.approvals);

    console.log('\nTheir work is merged into the checkout.');
    const merges: Result<'workspace/merge'>[] = [];
    for (const runId of this.runIds) merges.push(await this.type('merge', runId));
    const { repository: cwd, env } = this.sandbox;
    console.log(`$ git status --short\n${this.sandbox.git('status', '--short').trimEnd()}`);
    console.log(
      `$ node greet.test.mjs\n${execFileSync(process.execPath, ['greet.test.mjs'], { cwd, env }).toString()}`,
    );
    for (const [index, { resultText, usage }] of answers.entries()) {
      const facts = `${usage.inputTokens} tokens in, ${usage.outputTokens} out; ${merges[index]!.summary}`;
      console.log(`${this.cast[index]!.name.padEnd(NAME_COLUMNS)}${resultText}\n${' '.repeat(NAME_COLUMNS)}${facts}`);
    }
  }

  private async followProgress(): Promise<void> {
    const names = new Map<string | null, string>();
    await (
      await this.sandbox.connect()
    ).subscribe(0, (envelope) => {
      const { event, runId } = envelope;
      if (event.type === 'runEvent' && event.payload.plan) names.set(runId, this.cast[names.size]!.name);
      const line = progressOf(envelope);
      if (line) console.log(`    ${names.get(runId)!.padEnd(NAME_COLUMNS)}${line.slice(0, DETAIL_CHARS)}`);
      if (event.type !== 'approvalEvent' || !event.payload.request) return;
      this.approvals.push(this.type('approve', event.payload.approvalId.slice(0, 8)).catch(console.error));
    });
  }

  private async start(name: string, prompt: string): Promise<void> {
    const peer = this.runIds.length > 0 ? ['--with', this.runIds[0]!] : [];
    const { runId } = await this.type<Result<'run/start'>>(
      'run',
      name,
      prompt,
      '--workspace',
      'isolated',
      '--detach',
      ...peer,
    );
    this.runIds.push(runId.slice(0, 8));
  }

  private type<Value>(...args: string[]): Promise<Value> {
    console.log(`$ crewd ${args.map((arg) => (arg.includes(' ') ? `"${arg}"` : arg)).join(' ')}`);
    return this.quietly(...args);
  }

  private async quietly<Value>(...args: string[]): Promise<Value> {
    const { status, stdout, stderr } = await this.sandbox.crewd([...args, '--json']);
    if (status !== 0) throw new Error(`crewd ${args[0]} failed:\n${stderr}`);
    return JSON.parse(stdout) as Value;
  }
}

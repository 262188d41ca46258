import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import type { Envelope, Result } from '@crewd/protocol';
import type { Adapter, ScriptedVendor } from '@crewd/protocol/plugin';
import type { Reply, Script } from '../model/script.js';
import type { Sandbox } from '../sandbox/sandbox.js';

const WAIT_SECONDS = '120';
const NAME_COLUMNS = 9;
const DETAIL_CHARS = 70;

/** The input of one scripted reply. Like a real model, a script knows only what the vendor has sent it. */
export interface StepContext {
  tools: ScriptedVendor;
  /** Returns the first group of `pattern` in the worker's tool results so far. */
  extract: (pattern: RegExp) => string;
  /** Resolves when the turn of the first worker, the author of `greet`, has ended. */
  authorDone: Promise<unknown>;
}

/** One worker of the demo: its prompt, and the model's replies in order. */
export interface DemoWorker {
  prompt: string;
  steps: ((context: StepContext) => Reply)[];
}

const SOURCE = 'export const greet = (name) => `Hello, ${name}!`;\n';
const TEST = `import assert from 'node:assert';\nimport { greet } from './greet.mjs';\n\nassert.equal(greet('Crew'), 'Hello, Crew!');\nconsole.log('greet works');\n`;

function callWorkerTool(name: string, input: Record<string, unknown> = {}): (context: StepContext) => Reply {
  return ({ tools }) => ({ tool: tools.workerTool!(name, input) });
}

function write({ tools, extract }: StepContext, file: string, content: string): Reply {
  return { tool: tools.write(join(extract(/"workspacePath":"([^"]+)"/), file), content) };
}

/** The author of `greet` must start first: the documenting worker picks the last peer listed, which is the oldest. */
const DEMO_WORKERS: DemoWorker[] = [
  {
    prompt: 'Write a greet function',
    steps: [
      callWorkerTool('crew_task'),
      (context) => write(context, 'greet.mjs', SOURCE),
      () => ({ text: 'It is in greet.mjs.' }),
    ],
  },
  {
    prompt: 'Write a test for greet',
    steps: [
      callWorkerTool('crew_task'),
      (context) => write(context, 'greet.test.mjs', TEST),
      callWorkerTool('crew_send', {
        kind: 'peerMessage',
        payload: 'The test passes only once greet.mjs is merged too.',
      }),
      () => ({ text: 'The test is greet.test.mjs.' }),
    ],
  },
  {
    prompt: 'Start a changelog',
    steps: [
      callWorkerTool('crew_task'),
      (context) => write(context, 'CHANGELOG.md', '# Changes\n\n- Add greet.\n'),
      () => ({ text: 'CHANGELOG.md has its first entry.' }),
    ],
  },
  {
    prompt: "Document greet, from its author's workspace",
    steps: [
      callWorkerTool('crew_task'),
      callWorkerTool('crew_peers'),
      (context) => ({
        ...callWorkerTool('crew_peer_workspace', { peerRunId: context.extract(/"peers":.*"runId":"([^"]+)"/) })(
          context,
        ),
        after: context.authorDone,
      }),
      ({ tools, extract }) => ({ tool: tools.shell!(`cd ${extract(/"path":"([^"]+)"/)} && cat greet.mjs`) }),
      (context) => write(context, 'USAGE.md', `# Usage\n\nCall \`greet(${context.extract(/greet = \((\w+)\)/)})\`.\n`),
      ({ extract }) => ({
        text: `I read my peer's greet(${extract(/greet = \((\w+)\)/)}), and described it in USAGE.md.`,
      }),
    ],
  },
];

export interface DemoAdapter {
  name: string;
  adapter: Adapter;
}

function scriptFor(workerAdapters: DemoAdapter[], authorDone: Promise<unknown>): Script {
  return ({ prompt, step, toolResults }) => {
    const index = DEMO_WORKERS.findIndex((worker) => prompt.includes(worker.prompt));
    // Some vendors hand a tool's result on as a JSON string.
    const extract = (pattern: RegExp): string => pattern.exec(toolResults.join('\n').replaceAll('\\"', '"'))![1]!;
    return DEMO_WORKERS[index]!.steps[step]!({ tools: workerAdapters[index]!.adapter.scripted!, extract, authorDone });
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

/** Acts as the user: runs the demo's `crewd` commands and prints them. */
export class Walkthrough {
  private readonly sandbox: Sandbox;
  /** The adapter of each entry in `DEMO_WORKERS`. */
  private readonly workerAdapters: DemoAdapter[];
  private readonly runIds: string[] = [];
  private readonly approvals: Promise<unknown>[] = [];

  constructor(sandbox: Sandbox, adapters: DemoAdapter[]) {
    this.sandbox = sandbox;
    this.workerAdapters = DEMO_WORKERS.map((_worker, index) => adapters[index % adapters.length]!);
  }

  /** Rejects if any step goes wrong. */
  async run(): Promise<void> {
    let markAuthorDone!: () => void;
    this.sandbox.model.script = scriptFor(
      this.workerAdapters,
      new Promise<void>((resolve) => (markAuthorDone = resolve)),
    );
    await this.followProgress();
    console.log('\nFour workers start on one task, each in a git worktree of its own.');
    for (const [index, { prompt }] of DEMO_WORKERS.entries())
      await this.start(this.workerAdapters[index]!.name, prompt);
    const waits = this.runIds.map((runId) =>
      this.runCommand<Result<'run/wait'>>('wait', runId, '--timeout', WAIT_SECONDS),
    );
    void waits[0]!.then(markAuthorDone, markAuthorDone);
    const answers = await Promise.all(waits);
    await Promise.all(this.approvals);

    console.log('\nTheir work is merged into the checkout.');
    const merges: Result<'workspace/merge'>[] = [];
    for (const runId of this.runIds) merges.push(await this.showAndRun('merge', runId));
    const { repository: cwd, env } = this.sandbox;
    console.log(`$ git status --short\n${this.sandbox.git('status', '--short').trimEnd()}`);
    console.log(
      `$ node greet.test.mjs\n${execFileSync(process.execPath, ['greet.test.mjs'], { cwd, env }).toString()}`,
    );
    for (const [index, { resultText, usage }] of answers.entries()) {
      const facts = `${usage.inputTokens} tokens in, ${usage.outputTokens} out; ${merges[index]!.summary}`;
      console.log(
        `${this.workerAdapters[index]!.name.padEnd(NAME_COLUMNS)}${resultText}\n${' '.repeat(NAME_COLUMNS)}${facts}`,
      );
    }
  }

  private async followProgress(): Promise<void> {
    const names = new Map<string | null, string>();
    await (
      await this.sandbox.connect()
    ).subscribe(0, (envelope) => {
      const { event, runId } = envelope;
      if (event.type === 'runEvent' && event.payload.plan) names.set(runId, this.workerAdapters[names.size]!.name);
      const line = progressOf(envelope);
      if (line) console.log(`    ${names.get(runId)!.padEnd(NAME_COLUMNS)}${line.slice(0, DETAIL_CHARS)}`);
      if (event.type !== 'approvalEvent' || !event.payload.request) return;
      this.approvals.push(this.showAndRun('approve', event.payload.approvalId.slice(0, 8)).catch(console.error));
    });
  }

  private async start(name: string, prompt: string): Promise<void> {
    const peer = this.runIds.length > 0 ? ['--with', this.runIds[0]!] : [];
    const { runId } = await this.showAndRun<Result<'run/start'>>(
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

  private showAndRun<Value>(...args: string[]): Promise<Value> {
    console.log(`$ crewd ${args.map((arg) => (arg.includes(' ') ? `"${arg}"` : arg)).join(' ')}`);
    return this.runCommand(...args);
  }

  private async runCommand<Value>(...args: string[]): Promise<Value> {
    const { status, stdout, stderr } = await this.sandbox.crewd([...args, '--json']);
    if (status !== 0) throw new Error(`crewd ${args[0]} failed:\n${stderr}`);
    return JSON.parse(stdout) as Value;
  }
}

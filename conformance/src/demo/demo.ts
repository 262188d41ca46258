import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import type { Adapter } from '@crewd/protocol/plugin';
import { scriptOf } from '../model/script.js';
import { isOffline, namespacePrefix, runInForeground } from '../offline/namespace.js';
import { Sandbox } from '../sandbox/sandbox.js';
import type { SandboxOptions } from '../sandbox/sandbox.js';
import { findVendorDirectory } from '../sandbox/vendor-directories.js';

const ADAPTER = 'claude';
const PROMPT = 'Explain this repository';
const ANSWER = 'It is a scratch repository with one README. I wrote that down in NOTES.md.';

/** What the demo needs of the host, which this package may not import. */
export interface DemoHost {
  /** The directory of the `crewd` package. */
  root: string;
  crewd: SandboxOptions['crewd'];
  adapter(name: string): Promise<Adapter>;
}

async function show(sandbox: Sandbox, args: string[]): Promise<boolean> {
  console.log(`\n$ crewd ${args.map((arg) => (arg.includes(' ') ? `"${arg}"` : arg)).join(' ')}`);
  const { TERM, NO_COLOR } = process.env;
  const { status } = await sandbox.crewd(args, { stdio: ['ignore', 'inherit', 'inherit'], env: { TERM, NO_COLOR } });
  return status === 0;
}

async function tellStory(sandbox: Sandbox, { vendor, scripted }: Adapter): Promise<boolean> {
  const notes = join(sandbox.repository, 'NOTES.md');
  sandbox.model.script = scriptOf({
    [PROMPT]: [{ tool: scripted!.write(notes, 'A scratch repository with one README.\n') }, { text: ANSWER }],
  });
  const version = execFileSync(vendor.command, vendor.versionArgs, { env: sandbox.env, cwd: sandbox.repository });
  console.log(`Real: ${vendor.title} ${/\d[\w.-]*/.exec(version.toString())?.[0]} on a PTY, the daemon, the journal.`);
  console.log('Scripted: the model. It is a local server that plays fixed replies, so no account is used.');
  console.log('Everything happens in a scratch repository with a throwaway HOME, which is removed afterwards.');

  if (!(await show(sandbox, ['run', ADAPTER, PROMPT, '--timeout', '120']))) return false;
  const [run] = (await (await sandbox.connect()).call('run/list', {})).runs;
  if (!(await show(sandbox, ['show', run!.runId.slice(0, 8)]))) return false;
  const changes = sandbox.git('status', '--short');
  console.log(`\n$ git status --short\n${changes}`);
  return run!.state === 'succeeded' && changes.includes('NOTES.md');
}

/** Resolves with the exit status. */
export async function runDemo(host: DemoHost): Promise<number> {
  const adapter = await host.adapter(ADAPTER);
  // While there is still a network to install it from.
  const vendorDirectories = [findVendorDirectory(host.root, adapter.vendor)];
  const prefix = isOffline() ? undefined : namespacePrefix();
  if (prefix) return runInForeground([...prefix, ...host.crewd, 'demo']);

  const sandbox = await Sandbox.create({
    crewd: host.crewd,
    vendorDirectories,
    adapters: [adapter],
    script: scriptOf({}),
  });
  // Ctrl-C also reaches the command in progress, which ends the story; the sandbox must still be removed.
  process.on('SIGINT', () => undefined);
  try {
    const hasWorked = await tellStory(sandbox, adapter);
    console.log(hasWorked ? `With your own account: crewd run ${ADAPTER} "${PROMPT}"` : 'The demo did not finish.');
    return hasWorked ? 0 : 1;
  } finally {
    await sandbox.dispose();
  }
}

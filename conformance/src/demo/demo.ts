import { execFileSync } from 'node:child_process';
import { CrewError, messageOf, versionIn } from '@crewd/protocol';
import { scriptOf } from '../model/script.js';
import { isOffline, namespacePrefix, runInForeground } from '../offline/network-isolation.js';
import { findVendorDirectories, Sandbox } from '../sandbox/sandbox.js';
import type { SandboxOptions } from '../sandbox/sandbox.js';
import type { DemoAdapter } from './story.js';
import { walkThrough } from './walkthrough.js';

/** What the demo needs of the host, which this package may not import. */
export interface DemoHost {
  /** The directory of the `crewd` package. */
  root: string;
  crewd: SandboxOptions['crewd'];
  /** The built-in adapters. The demo's workers are spread over those whose vendor is installed. */
  players: DemoAdapter[];
}

function printIntroduction({ env, repository: cwd }: Sandbox, adapters: DemoAdapter[]): void {
  const products = adapters.map(({ adapter: { vendor } }) => {
    const printed = execFileSync(vendor.command, vendor.versionArgs, { env, cwd }).toString();
    return `${vendor.title} ${versionIn(printed)}`;
  });
  console.log(`Real: ${products.join(', ')}; their PTYs, the worktrees, the daemon and the journal.`);
  console.log('Scripted: the model. It is a local server that plays fixed replies, so no account is used.');
  console.log('Everything happens in a scratch repository with a throwaway HOME, which is removed afterwards.');
}

/** Resolves with the exit status. */
export async function runDemo({ root, crewd, players: builtIn }: DemoHost): Promise<number> {
  // Find the vendors before going offline, because installing the pinned ones needs the network.
  const directories = builtIn.map(({ adapter }) => findVendorDirectories(root, adapter.vendor));
  const adapters = builtIn.filter((_adapter, index) => directories[index]!.length > 0);
  if (adapters.length === 0) {
    const commands = builtIn.map(({ adapter }) => `\`${adapter.vendor.install}\``);
    throw new CrewError('the demo needs a vendor CLI, and found none', `Install one: ${commands.join(', ')}.`);
  }
  const prefix = isOffline() ? undefined : namespacePrefix();
  if (prefix) return runInForeground([...prefix, ...crewd, 'demo']);

  const sandbox = await Sandbox.create({
    crewd,
    vendorDirectories: [...new Set(directories.flat())],
    adapters: adapters.map(({ adapter }) => adapter),
    script: scriptOf({}),
  });
  // Ignore Ctrl-C so that the sandbox is still removed. The running commands get it too, which ends the walkthrough.
  process.on('SIGINT', () => undefined);
  try {
    printIntroduction(sandbox, adapters);
    await walkThrough(sandbox, adapters);
    return 0;
  } catch (error) {
    console.error(`The demo did not finish. ${messageOf(error)}`);
    return 1;
  } finally {
    await sandbox.dispose();
  }
}

import { execFileSync } from 'node:child_process';
import { CrewError, messageOf } from '@crewd/protocol';
import { scriptOf } from '../model/script.js';
import { isOffline, namespacePrefix, runInForeground } from '../offline/namespace.js';
import { Sandbox } from '../sandbox/sandbox.js';
import type { SandboxOptions } from '../sandbox/sandbox.js';
import { findVendorDirectories } from '../sandbox/vendor-directories.js';
import { Story } from './story.js';
import type { Player } from './story.js';

/** What the demo needs of the host, which this package may not import. */
export interface DemoHost {
  /** The directory of the `crewd` package. */
  root: string;
  crewd: SandboxOptions['crewd'];
  /** The built-in adapters. Those whose vendor is installed share the parts. */
  players: Player[];
}

function introduce({ env, repository: cwd }: Sandbox, players: Player[]): void {
  const products = players.map(({ adapter: { vendor } }) => {
    const printed = execFileSync(vendor.command, vendor.versionArgs, { env, cwd }).toString();
    return `${vendor.title} ${/\d+(\.\d+)+/.exec(printed)?.[0]}`;
  });
  console.log(`Real: ${products.join(', ')}; their PTYs, the worktrees, the daemon and the journal.`);
  console.log('Scripted: the model. It is a local server that plays fixed replies, so no account is used.');
  console.log('Everything happens in a scratch repository with a throwaway HOME, which is removed afterwards.');
}

/** Resolves with the exit status. */
export async function runDemo({ root, crewd, players: known }: DemoHost): Promise<number> {
  // While there is still a network to install them from.
  const directories = known.map(({ adapter }) => findVendorDirectories(root, adapter.vendor));
  const players = known.filter((_player, index) => directories[index]!.length > 0);
  if (players.length === 0) {
    const commands = known.map(({ adapter }) => `\`${adapter.vendor.install}\``);
    throw new CrewError('the demo needs a vendor CLI, and found none', `Install one: ${commands.join(', ')}.`);
  }
  const prefix = isOffline() ? undefined : namespacePrefix();
  if (prefix) return runInForeground([...prefix, ...crewd, 'demo']);

  const sandbox = await Sandbox.create({
    crewd,
    vendorDirectories: [...new Set(directories.flat())],
    adapters: players.map(({ adapter }) => adapter),
    script: scriptOf({}),
  });
  // Ctrl-C also reaches the commands in progress, which ends the story; the sandbox must still be removed.
  process.on('SIGINT', () => undefined);
  try {
    introduce(sandbox, players);
    await new Story(sandbox, players).tell();
    console.log(`\nWith your own account: crewd run ${players[0]!.name} "Explain this repository"`);
    return 0;
  } catch (error) {
    console.error(`The demo did not finish. ${messageOf(error)}`);
    return 1;
  } finally {
    await sandbox.dispose();
  }
}

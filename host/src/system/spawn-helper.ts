import { chmodSync, existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import { CrewError, systemCodeOf } from '@crewd/protocol';
import { isExecutable, shellQuote } from './programs.js';

/** The helper lies beside the binary that node-pty loads, which is a prebuilt one unless it was compiled here. */
function locateSpawnHelper(): string {
  const require = createRequire(import.meta.url);
  const loader = require.resolve('node-pty/lib/utils.js');
  const { loadNativeModule } = require(loader) as { loadNativeModule: (name: string) => { dir: string } };
  return resolve(dirname(loader), loadNativeModule('pty').dir, 'spawn-helper');
}

/** On macOS node-pty starts every program through a helper, which it publishes without the execute bit. */
export function requireSpawnHelper(helper: string = locateSpawnHelper()): void {
  if (!existsSync(helper) || isExecutable(helper)) return;
  try {
    chmodSync(helper, 0o755);
  } catch (error) {
    throw new CrewError(
      `no worker can start, because ${helper} is not executable and you may not change that (${systemCodeOf(error)})`,
      `Run \`sudo chmod 755 ${shellQuote(helper)}\`.`,
    );
  }
}

import { randomUUID } from 'node:crypto';
import { createReadStream, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CrewError, runCommand, shellQuote } from '@crewd/protocol';
import { INSTALLATION } from '../../system/installation.js';
import { installTerms, NATIVE_MODULES } from '../../system/npm.js';
import { scratchDirectoryIn } from '../../system/private-files.js';
import { Route } from './route.js';
import { describeEnding, finishShell } from './shell.js';

const PACK_TIMEOUT_MS = 300_000;
/** Under the user's home there. Each install has a folder of its own, since live workers use the files of theirs. */
const RELEASES = '.local/share/crewd';

async function packThisRelease(directory: string): Promise<string> {
  const command = ['npm', 'pack', '--ignore-scripts', '--loglevel=error', `--pack-destination=${directory}`];
  // A build would replace the files of this very command.
  const env = { ...process.env, CREW_SKIP_PREPARE: '1' };
  const { failure, output } = await runCommand(command, { cwd: INSTALLATION.root, env, timeoutMs: PACK_TIMEOUT_MS });
  if (failure === null) return join(directory, readdirSync(directory)[0]!);
  throw new CrewError(
    `npm could not pack this release, because ${failure}\n${output.trim()}`,
    'Install Crew on the machine by hand.',
  );
}

/** Sends this release to a machine, and has npm install it there. Gives its command, for `machines.NAME.crewd`. */
export async function installOn(route: Route): Promise<string> {
  const scratch = scratchDirectoryIn(tmpdir(), 'crew-pack');
  try {
    const tarball = await packThisRelease(scratch);
    const folder = `${RELEASES}/${INSTALLATION.version}-${randomUUID().slice(0, 8)}`;
    const { manifest, flags } = installTerms(NATIVE_MODULES);
    const script = [
      `folder="$HOME"/${shellQuote(folder)}`,
      'mkdir -p "$folder" && cd "$folder" && cat >crewd.tgz || exit',
      `printf %s ${shellQuote(manifest)} >package.json`,
      `npm install --prefix=. ${flags.join(' ')} -- file:crewd.tgz 2>&1 || { cd /; rm -rf "$folder"; exit 1; }`,
    ];
    const ending = await finishShell(await route.open(script.join('\n')), createReadStream(tarball));
    if (ending.status === 0) return `~/${folder}/node_modules/.bin/crewd`;
    const said = ending.text.trim().split('\n').slice(-12).join('\n') || describeEnding(ending);
    const remedy = 'It needs npm and its registry, and a C++ compiler and Python where a native module has no build.';
    throw new CrewError(`npm could not install Crew on ${route.name}:\n${said}`, remedy);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

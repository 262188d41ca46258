// A second sandbox as a machine of the first, with its own HOME, state and daemon.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { shellQuote } from '@crewd/protocol';
import { ensureRepositoryCopy } from '../../dist/features/machines/repository-copy.js';
import { hashJson } from '../../dist/system/hashes.js';
import { CREWD, lastingSandbox, removeAfterTest } from './sandbox.js';

const RELAY = fileURLToPath(new URL('link-relay.js', import.meta.url));

const MACHINE = {
  at(name) {
    return join(this.home, name);
  },

  cut() {
    this.write(this.at('cut'), '');
  },

  mend() {
    rmSync(this.at('cut'));
  },

  /** Has the next fetch from it stop half way, until its link ends. The file `~/fetching` tells that it has. */
  stallNextFetch() {
    const stall =
      'mv ~/stall ~/fetching; PATH=${PATH#*:} git "$@" | head -c 40; while printf "" && sleep 0.1 && [ -e ~/fetching ]; do :; done; exit 1';
    const script = `if [ "$1" = pack-objects ] && [ -e ~/stall ]; then ${stall}; fi\nPATH=\${PATH#*:} exec git "$@"\n`;
    this.program('git', script);
    this.write(this.at('stall'), '');
  },

  program(name, script) {
    writeFileSync(this.at(`bin/${name}`), `#!/bin/sh\n${script}`, { mode: 0o755 });
  },

  workspaces() {
    const { workspaces } = this.paths;
    return existsSync(workspaces) ? readdirSync(workspaces).filter((name) => /^[\da-f-]{36}$/.test(name)) : [];
  },
};

/** Changes the user's config of a box, and keeps its other keys. */
export function reconfigure(box, change) {
  const file = join(box.home, '.omp/crew.json');
  const layer = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : {};
  box.configure({ ...layer, ...change(layer) });
}

/**
 * Makes the sandbox of a machine. Its `repository` is the copy that it will have of the box's, so that `call` and
 * `killDaemon` reach the daemon which serves the box. Its vendors trust that copy.
 */
export async function machineSandbox(box, name, options) {
  const machine = Object.assign(await lastingSandbox(options), MACHINE, { name });
  mkdirSync(machine.at('bin'));
  symlinkSync(CREWD[1], machine.at('bin/crewd'));
  machine.env.PATH = `${machine.at('bin')}:${machine.env.PATH}`;
  box.write(join(box.paths.directory, 'origin-id'), 'test');
  const objectFormat = box.git('rev-parse', '--show-object-format').trim();
  const id = hashJson(['test', box.paths.projectId, name, objectFormat]).slice(0, 16);
  const copy = await ensureRepositoryCopy(machine.paths.stateRoot, {
    id,
    repositoryName: basename(box.repository),
    objectFormat,
  });
  for (const entry of readdirSync(machine.home, { recursive: true, withFileTypes: true })) {
    const file = join(entry.parentPath, entry.name);
    if (entry.isFile()) machine.write(file, readFileSync(file, 'utf8').replaceAll(machine.repository, copy));
  }
  return Object.assign(machine, { repository: copy });
}

export function urlOf(machine, delayMs = 0) {
  const variables = Object.entries(machine.env).map(([key, value]) => `${key}=${value}`);
  return `exec:${['env', '-i', ...variables, process.execPath, RELAY, String(delayMs)].map(shellQuote).join(' ')}`;
}

/** Adds a machine that has the stand-in vendor, and is reached with `exec`. */
export async function addMachine(box, name, { layer, settings, delayMs, keep = removeAfterTest } = {}) {
  const machine = keep(await machineSandbox(box, name));
  machine.useStandIn(settings, layer);
  reconfigure(box, ({ machines }) => ({ machines: { ...machines, [name]: { url: urlOf(machine, delayMs) } } }));
  return machine;
}

import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { processAndAncestors } from '../../dist/system/processes.js';
import { ROOT, sandbox, until } from '../support/sandbox.js';

export const echo = ({ prompt }) => ({ text: `Heard: ${prompt.trim()}` });

/** A sandbox for the real Codex, with these lines at the top of its user's config. */
export async function codexSandbox({ settings = [], config, ...options } = {}) {
  const box = await sandbox({ vendors: ['codex'], script: echo, ...options });
  const file = join(box.home, '.codex/config.toml');
  box.write(file, [...settings, readFileSync(file, 'utf8')].join('\n'));
  if (config) box.configure({ adapters: { codex: config } });
  return box;
}

/** A Codex that runs `instead` when its arguments match a shell pattern. */
export function faultyCodex(box, pattern, instead) {
  const real = join(ROOT, 'fixtures/vendors/node_modules/.bin/codex');
  const program = box.write(
    join(box.root, 'faulty-codex'),
    `#!/bin/sh\ncase "$*" in ${pattern}) ${instead};; esac\nexec '${real}' "$@"\n`,
  );
  chmodSync(program, 0o755);
  return program;
}

/** The sandbox's processes whose arguments, joined by spaces, match. The deepest comes first. */
export function processesLike(box, pattern) {
  const argumentsOf = (pid) => {
    try {
      return execFileSync('ps', ['-ww', '-o', 'command=', '-p', pid], { encoding: 'utf8' }).trim();
    } catch {
      return '';
    }
  };
  const depthOf = (pid) => [...processAndAncestors(pid)].length;
  return box
    .processes()
    .filter((pid) => pattern.test(argumentsOf(pid)))
    .toSorted((a, b) => depthOf(b) - depthOf(a));
}

/** Types as a paste, because Codex takes an Enter straight after fast keys for part of one. */
export async function submit(terminal, text) {
  terminal.type(`\x1b[200~${text}\x1b[201~`);
  await until(`the composer holds ${text}`, () => terminal.visibleText().includes(`› ${text}`));
  terminal.type('\r');
}

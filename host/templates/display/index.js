// @ts-check
/** @import { Display, OpenedPane } from 'crewd/plugin' */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Runs the command with an input that stays open, until it ends or the file `open` goes. Each word stays one word. */
const PANE = `
  pane=$1; shift
  mkfifo "$pane/input"
  ("$@" <>"$pane/input" >"$pane/log" 2>&1; rm -f "$pane/open") &
  while [ -e "$pane/open" ]; do sleep 0.1; done
  kill 0`;

/**
 * A later daemon has only what `open` returned to find a pane by.
 *
 * @param {OpenedPane} pane
 * @param {string} name
 */
function fileOf({ handle = {} }, name) {
  return join(handle.directory, name);
}

/** @returns {Display} */
export default function toy() {
  return {
    probe: async ({ env }) =>
      env.TOY_PANES ? { available: true } : { available: false, reason: 'TOY_PANES is not set' },

    async open({ argv, cwd, env, status }) {
      const directory = mkdtempSync(join(env.TOY_PANES, 'pane-'));
      writeFileSync(join(directory, 'open'), '');
      writeFileSync(join(directory, 'title'), status.title);
      const shell = spawn('/bin/sh', ['-c', PANE, 'sh', directory, ...argv], {
        cwd,
        env,
        stdio: 'ignore',
        detached: true,
      });
      shell.unref();
      await once(shell, 'spawn');
      return { paneRef: directory.slice(-'pane-XXXXXX'.length), placement: 'window', handle: { directory } };
    },

    close: async (pane) => rmSync(fileOf(pane, 'open'), { force: true }),
    isOpen: async (pane) => existsSync(fileOf(pane, 'open')),
    showStatus: async (pane, { title }) => writeFileSync(fileOf(pane, 'title'), title),

    rehearsal: {
      start: async (directory, { env }) => ({ env: { ...env, TOY_PANES: directory } }),
      // Its panes end when conformance removes their directory.
      stop: async () => undefined,
      titleOf: async (pane) => readFileSync(fileOf(pane, 'title'), 'utf8'),
    },
  };
}

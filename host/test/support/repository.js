// What the tests of merging and landing do with a box of either kind.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { filesIn } from './trees.js';

export const LINES = Array.from({ length: 20 }, (_, line) => `line ${line}\n`).join('');

export const readText = (directory, name) => readFileSync(join(directory, name), 'utf8');

/** Runs a shell script, which stops at its first failure, and gives what it printed. */
export function inShell(box, script, cwd = box.repository) {
  return execFileSync('/bin/sh', ['-ec', script], { cwd, env: box.env, encoding: 'utf8', stdio: 'pipe' });
}

export function finishedWork(box, script, workspaceMode = 'isolated') {
  return withRepository(box).work(script, { workspaceMode });
}

const REPOSITORY = {
  /** Runs a shell script as the person, or in a workspace as its worker. */
  sh(script, cwd = this.repository) {
    return inShell(this, script, cwd).trim();
  },

  commit(files, message = 'Change files') {
    for (const [name, content] of Object.entries(files)) this.write(name, content);
    this.git('add', '--', ...Object.keys(files));
    this.git('commit', '--message', message);
    return this.tip();
  },

  read(name) {
    return readText(this.repository, name);
  },

  tip(name = 'HEAD') {
    return this.git('rev-parse', name).trim();
  },

  status() {
    return this.git('status', '--porcelain');
  },

  subjects(range = 'HEAD') {
    return this.git('log', '--reverse', '--format=%s', range).trim().split('\n');
  },

  /** Everything that a refusal must leave as it is. */
  state() {
    return [filesIn(this.repository), this.git('ls-files', '--stage'), this.git('for-each-ref', 'refs/heads')];
  },

  leftovers() {
    const own = readdirSync(join(this.repository, '.git')).filter((name) => /crew|\.lock$/.test(name));
    const workspaces = () => (existsSync(this.paths.workspaces) ? readdirSync(this.paths.workspaces) : []);
    // A removal that takes long goes on in another process, after the daemon has answered.
    for (let tries = 0; tries < 300 && workspaces().some((name) => name.endsWith('.removing')); tries++)
      this.sh('sleep 0.1', '/');
    return [...own, ...workspaces(), ...this.git('for-each-ref', 'refs/crew/leases').split('\n').filter(Boolean)];
  },

  /** Gives an idle, isolated run in whose workspace a script has run. */
  async openWork(script, params = {}) {
    const run = await this.idleRun({ workspaceMode: 'isolated', callerEnv: this.env, ...params });
    assert.ok(run.turns > 0, run.reason);
    this.sh(script, run.workspacePath);
    return run;
  },

  /** As `openWork`, but the run has ended, as after `crewd run`. */
  async work(script, params) {
    const run = await this.openWork(script, params);
    await this.call('run/finish', { runId: run.runId });
    return run;
  },

  async queue(runs, params = {}) {
    const runIds = [runs].flat().map(({ runId }) => runId);
    return (await this.call('landing/start', { runIds, callerEnv: this.env, ...params })).landings;
  },

  async outcomes(landings) {
    const landingIds = landings.map(({ landingId }) => landingId);
    const waited = await this.call('landing/wait', { landingIds, timeoutMs: 120_000, callerEnv: this.env });
    assert.equal(waited.timedOut, false, JSON.stringify(waited.landings));
    return waited.landings;
  },

  /** Lands one run or several, and gives the landing or the landings. */
  async land(runs, params) {
    const landings = await this.outcomes(await this.queue(runs, params));
    return Array.isArray(runs) ? landings : landings[0];
  },

  /** As `land`, for a run that must land. */
  async landed(run, params) {
    const landing = await this.land(run, params);
    assert.deepEqual([landing.state, landing.reason], ['landed', null]);
    return landing;
  },
};

export function withRepository(box) {
  return Object.assign(box, REPOSITORY);
}

import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { listProcesses } from '../../dist/system/processes.js';

/** Daemons and clients die more often than workers, or few runs would get as far as a merge. */
const VICTIMS = [
  'daemon',
  'daemon',
  'daemon',
  'client',
  'client',
  'client',
  'keeper',
  'vendor',
  'git',
  'git',
  'daemonAndGit',
];
const MARKS = { daemon: '\0serve\0', keeper: 'keeper.cjs', vendor: 'vendor.js' };
const LONGEST_PAUSE_MS = 1_200;
const GIT_POLLS = 200;
const RESTART_CHANCE = 0.03;

function commandOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    return '';
  }
}

/** Sends SIGKILL to one of the sandbox's own processes at a time. */
export class Killer {
  counts = { daemon: 0, keeper: 0, vendor: 0, client: 0, git: 0, daemonAndGit: 0 };
  /** The pids of the workers that were killed, or whose keepers were. */
  harmed = new Set();

  constructor(box, random, workload, subscribers) {
    Object.assign(this, { box, random, workload, subscribers });
  }

  get total() {
    return Object.values(this.counts).reduce((sum, count) => sum + count);
  }

  /** A git lives for milliseconds, so this waits for one. It prefers one that is changing a checkout or a ref. */
  async strikeGit(kind) {
    for (let polls = 0; polls < GIT_POLLS; polls++, await sleep(1)) {
      const wanted = polls < GIT_POLLS / 2 ? /\0(update-ref|checkout-index|read-tree|update-index|worktree)\0/ : /./;
      const git = listProcesses().find(({ pid }) => {
        const command = commandOf(pid);
        return (
          command.startsWith(`git\0-C\0${this.box.root}/`) && command.includes('core.hooksPath') && wanted.test(command)
        );
      });
      if (!git) continue;
      const isOfDaemon = kind === 'daemonAndGit' && commandOf(git.parent).includes(MARKS.daemon);
      try {
        process.kill(git.pid, 'SIGKILL');
        if (isOfDaemon) process.kill(git.parent, 'SIGKILL');
      } catch {
        continue;
      }
      this.counts[isOfDaemon ? kind : 'git']++;
      return true;
    }
    return false;
  }

  /** False if there was no such process to kill. */
  async strike() {
    const [pause, kind, which, restarts] = [this.random(), this.random.pick(VICTIMS), this.random(), this.random()];
    await sleep(pause * LONGEST_PAUSE_MS);
    if (restarts < RESTART_CHANCE) void this.workload.command('restart');
    if (kind === 'git' || kind === 'daemonAndGit') return this.strikeGit(kind);
    // A subscriber lives in this process, so it is cut off instead. That is not counted.
    if (kind === 'client') this.subscribers[Math.floor(which * this.subscribers.length)].cutOff();
    const pids =
      kind === 'client'
        ? [...this.workload.commands].map(({ pid }) => pid)
        : this.box.processes().filter((pid) => commandOf(pid).includes(MARKS[kind]));
    if (pids.length === 0) return false;
    const victim = pids[Math.floor(which * pids.length)];
    try {
      if (kind === 'vendor') this.harmed.add(victim);
      if (kind === 'keeper') {
        // Frozen first, so that it starts no worker between this look and its end.
        process.kill(victim, 'SIGSTOP');
        for (const { pid, parent } of listProcesses()) if (parent === victim) this.harmed.add(pid);
      }
      process.kill(victim, 'SIGKILL');
    } catch {
      return false;
    }
    this.counts[kind]++;
    return true;
  }
}

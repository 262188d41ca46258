import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import type { Socket } from 'node:net';
import { clock } from '@crewd/protocol';
import type { Timer } from '@crewd/protocol';
import { KEEPER_VERSION, openChannel } from '@crewd/protocol/keeper';
import type { Guard, KeeperHandlers, KeeperNotices, WorkerProcess, WorkerSpec } from '@crewd/protocol/keeper';
import type { Action } from '@crewd/protocol/plugin';
import type { JSONRPCServerAndClient } from 'json-rpc-2.0';
import { keepHeapSmall } from '../system/heap.js';
import { becomeSubreaper, reap } from '../system/libc.js';
import { listenPrivately } from '../system/private-files.js';
import { killProcessTrees, identify, listProcesses } from '../system/processes.js';
import { BridgeServer } from './bridge-server.js';
import { FactLog } from './fact-log.js';
import { HookServer } from './hook-server.js';
import { INITIAL_SIZE, WorkerPty } from './worker-pty.js';
import type { WorkerTerminal } from './worker-terminal.js';

/** How long a new keeper waits for its daemon. After that, the daemon that started it is presumed dead. */
const LAUNCH_TIMEOUT_MS = 30_000;
const PARENT_POLL_MS = 250;
/** The time between SIGTERM and SIGKILL. Vendors take well under a second to save their session. */
const STOP_GRACE_MS = 3_000;
/** How long the keeper stays after a signal, so that a connected daemon can store the exit. */
const EXIT_GRACE_MS = 2_000;
/** Limits heap growth, because every worker has its own keeper. The heap is small enough to collect often. */
const HEAP_GROWTH_PERCENT = 10;

/** Owns one worker, so that the daemon can come and go. It knows no vendor and decides nothing. */
export class Keeper {
  private readonly controlSocket: string;
  private readonly facts = new FactLog();
  private readonly bridge = new BridgeServer(this.facts);
  private readonly hooks = new HookServer(this.facts, this.bridge);
  private readonly outbox = new Map<string, string>();
  private readonly done = new Map<string, number>();
  private readonly secrets = new Set<string>();
  private worker: { spec: WorkerSpec; process: WorkerProcess; terminal: WorkerTerminal } | undefined;
  private daemon: { socket: Socket; channel: JSONRPCServerAndClient; following: boolean } | undefined;
  private orphanTimer: Timer | undefined;
  private endingTree: Promise<void> | undefined;
  private exitRecorded: Promise<void> | undefined;
  private hasExited: boolean = false;

  constructor(controlSocket: string) {
    this.controlSocket = controlSocket;
  }

  async start(): Promise<void> {
    // Reaps orphans only as a subreaper (on Linux). Elsewhere there are none, and listing processes starts a child
    // whose exit would raise the next SIGCHLD.
    if (becomeSubreaper()) process.on('SIGCHLD', () => this.reapOrphans());
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => void this.shutDown());
    this.awaitDaemon(clock.now() + LAUNCH_TIMEOUT_MS);
    await listenPrivately(
      createServer((socket) => this.accept(socket)),
      this.controlSocket,
    );
  }

  /** Exits if the daemon that started this keeper dies before it has connected. */
  private awaitDaemon(deadline: number): void {
    const parent = process.env.CREW_DAEMON_PID ?? process.ppid;
    const isOver = Number(parent) !== process.ppid || clock.now() >= deadline;
    this.orphanTimer = clock.after(isOver ? 0 : PARENT_POLL_MS, () =>
      isOver ? void this.shutDown() : this.awaitDaemon(deadline),
    );
  }

  private accept(socket: Socket): void {
    // Drops any earlier connection. Only the holder of the repository's lock connects, so the earlier daemon is dead.
    this.daemon?.socket.destroy();
    this.orphanTimer?.cancel();
    const daemon = { socket, channel: openChannel(socket), following: false };
    this.daemon = daemon;
    for (const [name, handler] of Object.entries(this.handlers())) daemon.channel.addMethod(name, handler);
    socket.on('close', () => {
      if (this.daemon !== daemon) return;
      this.daemon = undefined;
      this.orphanTimer = clock.after(this.worker?.spec.orphanGraceMs ?? 0, () => void this.shutDown());
    });
  }

  private handlers(): KeeperHandlers {
    return {
      hello: async () => {
        // A keeper that waits for its launch has time to load the emulator.
        if (!this.worker) await import('./worker-terminal.js');
        return {
          version: KEEPER_VERSION,
          keeper: identify(process.pid),
          worker: this.worker?.process ?? null,
          secrets: [...this.secrets],
          outbox: Object.fromEntries(this.outbox),
          done: Object.fromEntries(this.done),
        };
      },
      launch: (spec) => this.launch(spec),
      follow: ({ after }) => {
        this.daemon!.following = true;
        this.facts.follow(after, (fact) => this.notify('fact', fact));
        return this.worker!.terminal.view();
      },
      acknowledge: ({ through }) => {
        this.facts.acknowledge(through);
        if (this.hasExited && this.facts.isEmpty) this.cleanUpAndExit();
        return null;
      },
      hold: ({ messageId, text, secrets }) => {
        this.outbox.set(messageId, text);
        for (const secret of secrets) this.secrets.add(secret);
        return null;
      },
      forget: ({ id }) => {
        this.outbox.delete(id);
        for (const actionId of this.done.keys()) if (actionId.startsWith(id)) this.done.delete(actionId);
        return null;
      },
      act: async ({ id, action, guard = {} }) => {
        const { terminal } = this.worker!;
        await terminal.settled();
        if (!this.done.has(id) && this.perform(action, guard)) this.done.set(id, terminal.view().edits);
        return { done: this.done.has(id), view: terminal.view() };
      },
      ask: ({ question }) => {
        this.worker!.terminal.attach.ask(question);
        return null;
      },
      repaint: () => {
        this.worker!.terminal.repaint();
        return null;
      },
      stop: () => {
        void this.endTree();
        return null;
      },
    };
  }

  private async launch(spec: WorkerSpec): Promise<WorkerProcess> {
    if (this.worker) throw new Error('this keeper already has a worker');
    for (const secret of spec.secrets) this.secrets.add(secret);
    this.bridge.closingMessage = spec.bridgeClosed;
    await listenPrivately(this.hooks.server, spec.sockets.hooks);
    await listenPrivately(this.bridge.server, spec.sockets.bridge);
    const pty = new WorkerPty(spec, INITIAL_SIZE, (chunk) => terminal.show(chunk));
    // Imports the emulator after the spawn, so that it loads while the vendor starts. The module is in the same bundle,
    // so no output event fires before `terminal` is set.
    const loaded = await import('./worker-terminal.js');
    const terminal: WorkerTerminal = new loaded.WorkerTerminal(pty, this.facts, (view) => this.notify('view', view));
    this.worker = { spec, terminal, process: identify(terminal.pty.pid) };
    this.exitRecorded = this.recordExit(terminal);
    await listenPrivately(terminal.attach.server, spec.sockets.attach);
    keepHeapSmall(HEAP_GROWTH_PERCENT);
    return this.worker.process;
  }

  private perform(action: Action, guard: Guard): boolean {
    if (guard.lastFact !== undefined && guard.lastFact !== this.facts.lastNumber) return false;
    if (action.type === 'keys') return this.worker!.terminal.pressIfSafe(action.keys, action.awaitText, guard);
    return action.type === 'reply' ? this.hooks.reply(action.callId, action.output) : this.bridge.send(action.message);
  }

  private notify<Name extends keyof KeeperNotices>(name: Name, notice: KeeperNotices[Name]): void {
    if (!this.daemon?.following) return;
    // Skips views while the socket is backed up. The daemon needs only the latest, and gets one with its next action.
    if (name === 'view' && this.daemon.socket.writableNeedDrain) return;
    this.daemon.channel.notify(name, notice);
  }

  /** Records the worker's exit as the last fact, once its whole process tree is gone. */
  private async recordExit(terminal: WorkerTerminal): Promise<void> {
    const status = await terminal.pty.exited;
    const stopped = this.endingTree !== undefined;
    await this.endTree();
    await terminal.settled();
    terminal.sendView();
    terminal.attach.ask(null);
    this.facts.add({ kind: 'exit', ...status, stopped });
    this.hasExited = true;
  }

  private endTree(): Promise<void> {
    return (this.endingTree ??= killProcessTrees(({ parent }) => parent === process.pid, STOP_GRACE_MS));
  }

  /**
   * Reaps adopted zombies, because Node reaps only the children that it started. The worker is left to node-pty, which
   * collects its exit status.
   */
  private reapOrphans(): void {
    for (const { pid, parent, zombie } of listProcesses()) {
      if (zombie && parent === process.pid && pid !== this.worker?.process.pid) reap(pid);
    }
  }

  private async shutDown(): Promise<void> {
    await this.endTree();
    await this.exitRecorded;
    clock.after(this.daemon && this.worker ? EXIT_GRACE_MS : 0, () => this.cleanUpAndExit());
  }

  private cleanUpAndExit(): never {
    const { spec } = this.worker ?? {};
    for (const path of spec ? [...Object.values(spec.sockets), spec.directory] : [this.controlSocket]) {
      rmSync(path as string, { recursive: true, force: true });
    }
    this.reapOrphans();
    process.exit(0);
  }
}

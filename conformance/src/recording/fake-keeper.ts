import { spawn } from 'node:child_process';
import type { ChildProcess } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import type { Server, Socket } from 'node:net';
import { isSafeToPress, KEEPER_VERSION, openChannel } from '@crewd/protocol/keeper';
import type { Fact, KeeperHandlers, NumberedFact, View, WorkerProcess, WorkerSpec } from '@crewd/protocol/keeper';
import type { Action, Screen } from '@crewd/protocol/plugin';
import { BLANK_SCREEN } from './format.js';

/** Identifies a process as the daemon does, so that it is not confused with a later process that reuses its pid. */
export type Identify = (pid: number) => WorkerProcess;

/**
 * Replaces the keeper in a replay, where a process, a PTY and an emulator for each launch would cost ten times the
 * rest. An idle shell acts as the vendor's process, so that the daemon has a process to check, to trace calls to and to
 * end.
 */
export class FakeKeeper extends EventEmitter<{ launch: [WorkerSpec]; action: [Action]; end: [] }> {
  private readonly server: Server = createServer((socket) => this.accept(socket));
  private readonly identify: Identify;
  private readonly outbox: Record<string, string> = {};
  private readonly done: Record<string, number> = {};
  private readonly secrets: string[] = [];
  private readonly facts: NumberedFact[] = [];
  private view: View = { screen: BLANK_SCREEN, typing: false, edits: 0, viewers: 0 };
  private worker: { spec: WorkerSpec; shell: ChildProcess; process: WorkerProcess } | undefined;
  private daemon: { socket: Socket; notify?: (name: string, notice: object) => void } | undefined;

  constructor(identify: Identify) {
    super();
    this.identify = identify;
  }

  async listen(controlSocket: string): Promise<void> {
    await once(this.server.listen(controlSocket), 'listening');
  }

  show(screen: Screen): void {
    this.view = { ...this.view, screen };
    this.daemon?.notify?.('view', this.view);
  }

  add(fact: Fact): void {
    if (this.facts.at(-1)?.kind === 'exit') return;
    this.facts.push({ ...fact, number: this.facts.length + 1, at: Date.now() });
    this.daemon?.notify?.('fact', this.facts.at(-1)!);
  }

  /** Runs a command as a child of the worker. */
  run(argv: string[]): void {
    this.worker!.shell.stdin!.write(
      `${argv.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ')} </dev/null\n`,
    );
  }

  close(): void {
    this.server.close();
    this.daemon?.socket.destroy();
    this.worker?.shell.kill('SIGKILL');
    if (this.worker) rmSync(this.worker.spec.directory, { recursive: true, force: true });
    this.emit('end');
  }

  private accept(socket: Socket): void {
    const channel = openChannel(socket);
    const daemon: typeof this.daemon = (this.daemon = { socket });
    const follow: KeeperHandlers['follow'] = ({ after }) => {
      daemon.notify = (name, notice) => channel.notify(name, notice);
      for (const fact of this.facts.slice(after)) daemon.notify('fact', fact);
      return this.view;
    };
    for (const [name, handler] of Object.entries({ ...this.handlers(), follow })) channel.addMethod(name, handler);
  }

  private handlers(): Omit<KeeperHandlers, 'follow'> {
    const { outbox, done, secrets } = this;
    return {
      hello: () => ({
        version: KEEPER_VERSION,
        keeper: this.worker!.process,
        worker: this.worker!.process,
        secrets,
        outbox,
        done,
      }),
      launch: (spec) => this.launch(spec),
      acknowledge: ({ through }) => {
        if (this.facts[through - 1]?.kind === 'exit') this.close();
        return null;
      },
      hold: (message) => {
        outbox[message.messageId] = message.text;
        secrets.push(...message.secrets);
        return null;
      },
      forget: ({ id }) => {
        delete outbox[id];
        for (const actionId of Object.keys(done)) if (actionId.startsWith(id)) delete done[actionId];
        return null;
      },
      act: ({ id, action, guard = {} }) => {
        const { view } = this;
        if (id in done || (action.type === 'keys' && !isSafeToPress(view, action.awaitText, guard)))
          return { done: id in done, view };
        done[id] = 0;
        // Do not report exit actions, because a recording ends before its worker is stopped.
        if (!id.startsWith('exit#')) setImmediate(() => this.emit('action', action));
        return { done: true, view };
      },
      ask: () => null,
      repaint: () => null,
      stop: () => {
        this.worker?.shell.kill('SIGKILL');
        return null;
      },
    };
  }

  private launch(spec: WorkerSpec): WorkerProcess {
    const shell = spawn('/bin/sh', ['-s'], {
      cwd: spec.cwd,
      env: spec.env,
      stdio: ['pipe', 'ignore', 'ignore'],
      detached: true,
    });
    shell.stdin.on('error', () => undefined);
    shell.once('exit', (exitCode, signal) => this.add({ kind: 'exit', exitCode, signal, stopped: true }));
    this.worker = { spec, shell, process: this.identify(shell.pid!) };
    this.secrets.push(...spec.secrets);
    this.emit('launch', spec);
    return this.worker.process;
  }
}

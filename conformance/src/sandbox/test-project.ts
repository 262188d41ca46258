import { spawn } from 'node:child_process';
import type { ChildProcess, StdioOptions } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { configLayerPaths, connectOrSpawn, resolveRuntimePaths, resolveStateRoot } from '@crewd/protocol';
import type { Credentials, CrewClient, RuntimePaths } from '@crewd/protocol';

/** The command that runs `crewd`. */
export type Crewd = readonly [string, ...string[]];

export interface Finished {
  status: number | null;
  stdout: string;
  stderr: string;
}

export interface CommandOptions {
  env?: Record<string, string | undefined>;
  cwd?: string;
  input?: string | Buffer;
  stdio?: StdioOptions;
}

export function scratchDirectory(): string {
  return realpathSync(mkdtempSync(join(tmpdir(), 'crew-')));
}

/** A repository with a daemon of its own, whose state lies in a scratch directory. */
export class TestProject {
  readonly root: string;
  readonly repository: string;
  /** The whole environment of every command. */
  readonly env: Record<string, string>;
  /** A config file that replaces the user's and the project's config layers. */
  configFile: string | undefined;
  /** Has `dispose` leave the scratch directory. */
  isKept: boolean = false;
  private readonly crewdCommand: Crewd;
  private readonly clients: CrewClient[] = [];

  constructor(crewd: Crewd, root: string, repository: string, env: Record<string, string>) {
    this.crewdCommand = crewd;
    this.root = root;
    this.repository = repository;
    this.env = env;
  }

  get paths(): RuntimePaths {
    return resolveRuntimePaths(resolveStateRoot(this.env), this.repository);
  }

  /** Writes a file and returns its absolute path. A relative path is resolved against the repository. */
  write(path: string, content: string | Buffer): string {
    const file = resolve(this.repository, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
    return file;
  }

  /** Starts a `crewd` command in the repository. */
  start(args: string[], { env, cwd = this.repository, stdio = 'pipe' }: CommandOptions = {}): ChildProcess {
    const [program, ...leading] = this.crewdCommand;
    return spawn(program, [...leading, ...args], { cwd, env: { ...this.env, ...env }, stdio });
  }

  /** Runs a `crewd` command to its end. */
  async crewd(args: string[], options: CommandOptions = {}): Promise<Finished> {
    const child = this.start(args, options);
    const output = { stdout: '', stderr: '' };
    child.stdout?.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
    child.stderr?.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
    // A command may refuse its input before it has read all of it.
    child.stdin?.on('error', () => undefined).end(options.input);
    const [status] = (await once(child, 'close')) as [number | null];
    return { status, ...output };
  }

  /** Connects as the `crewd` command would, starting the daemon if none runs. */
  async connect(auth: Credentials['auth'] = { role: 'operator', instanceId: 'sandbox' }): Promise<CrewClient> {
    const credentials = { client: { name: 'conformance', version: '1' }, auth };
    const configLayers = this.configFile ? [this.configFile] : configLayerPaths(this.env, this.repository);
    const client = await connectOrSpawn(this.paths, credentials, {
      crewd: this.crewdCommand,
      configLayers,
      env: this.env,
    });
    this.clients.push(client);
    return client;
  }

  /** Stops the daemon and its workers, and removes the scratch directory. */
  async dispose(): Promise<void> {
    for (const client of this.clients) client.close();
    await this.stopDaemon();
    if (!this.isKept) rmSync(this.root, { recursive: true, force: true, maxRetries: 3 });
  }

  protected async stopDaemon(): Promise<void> {
    if (existsSync(this.paths.lock)) await this.crewd(['stop']);
  }
}

import { execFileSync, spawn } from 'node:child_process';
import type { ChildProcess, StdioOptions } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { connectOrSpawn, configLayerPaths, resolveRuntimePaths, resolveStateRoot } from '@crewd/protocol';
import type { CrewClient, Credentials, RuntimePaths } from '@crewd/protocol';
import type { Adapter } from '@crewd/protocol/plugin';
import type { Script } from '../model/script.js';
import { ScriptedModel } from '../model/scripted-model.js';
import { startRefusingProxy } from '../offline/refusing-proxy.js';
import type { RefusingProxy } from '../offline/refusing-proxy.js';

export interface SandboxOptions {
  /** The command that runs `crewd`. */
  crewd: readonly [string, ...string[]];
  /** Where the vendor CLIs are. Nothing else of the caller's PATH gets in. */
  vendorDirectories: string[];
  /** The adapters whose vendors are pointed at the scripted model. */
  adapters: Adapter[];
  script: Script;
  /** False leaves the vendors to ask about the repository. */
  trusted?: boolean;
}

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

const GIT_IDENTITY =
  '[user]\n\tname = Crew sandbox\n\temail = sandbox@example.invalid\n[init]\n\tdefaultBranch = main\n';

/** A scratch repository, a throwaway HOME and a scripted model, in which a real `crewd` runs real vendors. */
export class Sandbox {
  readonly root: string = realpathSync(mkdtempSync(join(tmpdir(), 'crew-')));
  readonly home: string = join(this.root, 'home');
  readonly repository: string = join(this.root, 'repo');
  /** The whole environment of every command. */
  readonly env: Record<string, string>;
  readonly model: ScriptedModel;
  private readonly crewdCommand: SandboxOptions['crewd'];
  private readonly proxy: RefusingProxy;
  private readonly clients: CrewClient[] = [];

  private constructor(options: SandboxOptions, model: ScriptedModel, proxy: RefusingProxy) {
    this.crewdCommand = options.crewd;
    this.model = model;
    this.proxy = proxy;
    const path = [...options.vendorDirectories, dirname(process.execPath), '/usr/local/bin', '/usr/bin', '/bin'];
    const scratch = join(this.root, 'tmp');
    this.env = { HOME: this.home, PATH: path.join(delimiter), TMPDIR: scratch, LANG: 'C.UTF-8', ...proxy.env };
    mkdirSync(scratch);
    this.write(join(this.home, '.gitconfig'), GIT_IDENTITY);
    this.write('README.md', '# Scratch\n\nA repository for trying Crew.\n');
    for (const args of [['init'], ['add', '.'], ['commit', '--message', 'Add the README']]) this.git(...args);

    const trusted = options.trusted === false ? [] : [this.repository];
    for (const { scripted } of options.adapters) {
      const { env, files } = scripted!.setup({ modelUrl: model.url, home: this.home, trusted });
      Object.assign(this.env, env);
      for (const [name, content] of Object.entries(files)) this.write(join(this.home, name), content);
    }
  }

  static async create(options: SandboxOptions): Promise<Sandbox> {
    return new Sandbox(options, await ScriptedModel.start(options.script), await startRefusingProxy());
  }

  get paths(): RuntimePaths {
    return resolveRuntimePaths(resolveStateRoot(this.env), this.repository);
  }

  /** A relative path is in the repository. */
  write(path: string, content: string | Buffer): string {
    const file = resolve(this.repository, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
    return file;
  }

  git(...args: string[]): string {
    return execFileSync('git', args, { cwd: this.repository, env: this.env, encoding: 'utf8', stdio: 'pipe' });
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
    const options = {
      crewd: this.crewdCommand,
      configLayers: configLayerPaths(this.env, this.repository),
      env: this.env,
    };
    const client = await connectOrSpawn(this.paths, credentials, options);
    this.clients.push(client);
    return client;
  }

  /** Stops the daemon and its workers, and removes everything. */
  async dispose(): Promise<void> {
    for (const client of this.clients) client.close();
    await this.crewd(['stop']);
    await this.model.close();
    this.proxy.close();
    rmSync(this.root, { recursive: true, force: true, maxRetries: 3 });
  }
}

import { execFile } from 'node:child_process';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  configLayerPaths,
  connectIfRunning,
  connectOrSpawn,
  CrewError,
  readIdentity,
  resolveRuntimePaths,
  resolveStateRoot,
} from '@crewd/protocol';
import type { CrewClient, Credentials, RuntimePaths } from '@crewd/protocol';
import { personalEnvironment } from './environment.js';

/** Through the link that `omp plugin link` makes, to the `crewd` package that this one lies in. */
const HERE: string = realpathSync(fileURLToPath(new URL('..', import.meta.url)));
const { version } = JSON.parse(readFileSync(join(HERE, 'package.json'), 'utf8')) as { version: string };

/** One repository's daemon and command line, as a leader reaches them. */
export class Runtime {
  readonly env: Record<string, string>;
  readonly paths: RuntimePaths;
  readonly instanceId: string;
  private readonly credentials: Credentials;

  constructor(cwd: string, sessionId: string) {
    this.env = personalEnvironment(cwd);
    this.paths = resolveRuntimePaths(resolveStateRoot(this.env), cwd);
    this.instanceId = `omp-${sessionId}`;
    this.credentials = {
      client: { name: 'crew-extension', version },
      auth: { role: 'ompExtension', instanceId: this.instanceId },
    };
  }

  connectIfRunning(): Promise<CrewClient | undefined> {
    return connectIfRunning(this.paths, this.credentials);
  }

  async connect(): Promise<CrewClient> {
    const { paths, credentials, env } = this;
    const configLayers = configLayerPaths(env, paths.repository);
    return (
      (await this.connectIfRunning()) ??
      connectOrSpawn(paths, credentials, { crewd: this.command(), configLayers, env })
    );
  }

  /** A daemon outlives an upgrade, and one that speaks the same protocol is not refused. */
  versionWarning(): string | undefined {
    const running = readIdentity(this.paths)?.runtime_version;
    if (running === undefined || running === version) return undefined;
    return `The daemon is crewd ${running}, and this extension is ${version}. If the daemon is the older, run \`crewd restart\`; if not, load the extension that \`crewd extension path\` prints.`;
  }

  /** Runs a `crewd` command, and gives what it printed, whatever its exit status. */
  run(...args: string[]): Promise<{ stdout: string; stderr: string }> {
    const [program, ...leading] = this.command();
    return new Promise((resolve) => {
      execFile(program, [...leading, ...args], { cwd: this.paths.repository, env: this.env }, (error, stdout, stderr) =>
        resolve({ stdout, stderr: stderr || (stdout ? '' : (error?.message ?? '')) }),
      );
    });
  }

  /** The same, for a person to type anywhere. */
  commandLine(...args: string[]): string {
    const words = [...this.command(), ...args, '--repo', this.paths.repository, '--state-dir', this.paths.stateRoot];
    return words.map((word) => (/^[\w@./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(' ');
  }

  private command(): [string, ...string[]] {
    const { OMP_CREW_BINARY: override, PATH = '' } = this.env;
    if (override) {
      if (isAbsolute(override) && existsSync(override)) return [override];
      throw new CrewError(
        `OMP_CREW_BINARY is ${override}, which is not the absolute path of a program`,
        'Correct it or unset it, and start omp again.',
      );
    }
    const script = join(HERE, '../host/bin/crewd.js');
    if (!existsSync(script)) {
      throw new CrewError(
        `crewd is missing: there is no ${script}`,
        'Load the directory that `crewd extension path` prints, or set OMP_CREW_BINARY.',
      );
    }
    // This process is Bun, which cannot load the daemon's native modules.
    const node = PATH.split(delimiter)
      .map((directory) => join(directory, 'node'))
      .find((path) => isAbsolute(path) && existsSync(path) && realpathSync(path) !== realpathSync(process.execPath));
    if (node === undefined)
      throw new CrewError(
        'crewd needs Node, and there is none on PATH',
        'Install Node 20.19 or later, and start omp again.',
      );
    return [node, script];
  }
}

import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { readIdentity, ResilientClient, runVersionCommand } from '@crewd/protocol';
import type { AdapterConfig, ConfigLayer } from '@crewd/protocol';
import type { Adapter, AdapterManifest } from '@crewd/protocol/plugin';
import type { Identify } from '../recording/fake-keeper.js';
import type { Paths } from '../recording/placeholders.js';
import type { Crewd, TestProject } from '../sandbox/test-project.js';

/** A bound on hangs. A vendor that needs 4 s alone can take ten times as long beside the other scenarios. */
const VERSION_TIMEOUT_MS = 120_000;

/**
 * The adapter under test, as the host loaded it. The host passes it in because this package may not import the host.
 */
export interface Candidate {
  packageName: string;
  version: string;
  directory: string;
  manifest: AdapterManifest;
  /** The base that it extends, and its description if that is config's. */
  base?: { directory: string; entry: string };
  description?: object;
  adapter: Adapter;
  /** The directory of the adapter's recordings. */
  recordings: string;
  /** The user's settings for the adapter. */
  config: AdapterConfig;
}

export interface Installation {
  /** The directory of the `crewd` package. */
  root: string;
  crewd: Crewd;
  identify: Identify;
}

/** The name that the candidate is installed under, so that it cannot clash with an installed version of itself. */
export const CANDIDATE_NAME = 'candidate';
/** A second name for the candidate, configured with `subagents` set to `cancel`. */
export const NO_SUBAGENTS_NAME = 'candidate-alone';

export interface TestDaemonOptions {
  installation: Installation;
  candidate: Candidate;
  config: Partial<AdapterConfig>;
  /** Whether to write all traffic between the daemon and its workers to trace files, unredacted. */
  isTraced: boolean;
}

function packagesOf({ directory, base }: Candidate): Paths {
  return { plugin: directory, ...(base && { base: base.directory }) };
}

/** The daemon of a test project, configured with the candidate installed. */
export class TestDaemon {
  readonly project: TestProject;
  readonly client: ResilientClient;
  readonly traceDirectory: string;
  /** The machine-specific paths that a recording replaces with placeholders. */
  readonly paths: Paths;
  readonly versionCommand: [string, ...string[]];

  constructor(project: TestProject, options: TestDaemonOptions) {
    const { installation, candidate, config } = options;
    this.project = project;
    this.client = new ResilientClient(() => project.connect());
    const { command, versionArgs } = candidate.adapter.vendor;
    this.versionCommand = [config.bin ?? command, ...versionArgs];
    this.traceDirectory = join(project.root, 'traces');
    mkdirSync(this.traceDirectory);
    const { root, repository, env, paths } = project;
    const programs = { crewd: installation.root, ...packagesOf(candidate), node: process.execPath };
    this.paths = { ...programs, root, repository, home: env.HOME!, runtime: paths.directory };
    const layer: ConfigLayer = {
      plugins: this.install(options),
      adapters: { [CANDIDATE_NAME]: config, [NO_SUBAGENTS_NAME]: { ...config, subagents: 'cancel' } },
      limits: { maxConcurrentWorkers: 64, orphanGraceSec: 60 },
    };
    env.CREW_FORCE_HIDDEN_DISPLAYS = '1';
    project.configFile = project.write(join(root, 'crew.json'), JSON.stringify(layer));
  }

  /**
   * Ends the daemon; the client's next call starts a new one. `stop` also ends the workers, and `crash` leaves them
   * running.
   */
  async endDaemon(how: 'stop' | 'crash'): Promise<void> {
    const connection = await this.client.connection();
    process.kill(readIdentity(this.project.paths)!.pid, how === 'stop' ? 'SIGTERM' : 'SIGKILL');
    await connection.closed;
  }

  async dispose(): Promise<void> {
    await this.client.close();
    await this.project.dispose();
  }

  /**
   * Writes a plugin package for each of the candidate's two names, and returns their directories. Both re-export one
   * module, so Node loads the adapter once.
   */
  private install({ candidate, isTraced }: TestDaemonOptions): string[] {
    const { packageName: name, version, directory, manifest, base, description } = candidate;
    const importOf = (what: string, url: URL): string => `import ${what} from ${JSON.stringify(url)};`;
    const own = description ? JSON.stringify(description) : 'await entry(host)';
    const traced = `shim(plugin, ${JSON.stringify(this.traceDirectory)}, ${JSON.stringify(packagesOf(candidate))})`;
    const lines = [
      importOf('entry', pathToFileURL(join(directory, manifest.entry))),
      importOf('{ shim }', new URL('../recording/shim.js', import.meta.url)),
      base ? importOf('base', pathToFileURL(join(base.directory, base.entry))) : '',
      `const plugin = ${base ? `async (host) => base(host, ${own})` : 'entry'};`,
      `export default ${isTraced ? traced : 'plugin'};`,
    ];
    const { root } = this.project;
    this.project.write(join(root, 'plugin.mjs'), `${lines.join('\n')}\n`);
    return [CANDIDATE_NAME, NO_SUBAGENTS_NAME].map((alias) => {
      const crew = { ...manifest, name: alias, aliases: [], extends: undefined, entry: 'index.mjs' };
      this.project.write(join(root, alias, 'package.json'), JSON.stringify({ name, version, crew }));
      this.project.write(join(root, alias, 'index.mjs'), "export { default } from '../plugin.mjs';\n");
      return join(root, alias);
    });
  }
}

/** Returns what the vendor prints for its `versionArgs`, or an empty string if the command fails. */
export function readVersionOutput({ project, versionCommand }: TestDaemon): Promise<string> {
  return runVersionCommand(versionCommand, {
    cwd: project.repository,
    env: project.env,
    timeoutMs: VERSION_TIMEOUT_MS,
  });
}

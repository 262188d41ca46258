import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { readIdentity, ResilientClient } from '@crewd/protocol';
import type { AdapterConfig, ConfigLayer } from '@crewd/protocol';
import type { Paths } from '../recording/placeholders.js';
import type { Site } from '../sandbox/site.js';
import type { Candidate, Installation } from './candidate.js';

/** The adapter runs under this name, so that one can be tried beside an installed version of itself. */
export const CANDIDATE = 'candidate';
/** The same adapter, with `subagents` set to `cancel`. */
export const LONE_CANDIDATE = 'candidate-alone';

export interface VenueOptions {
  installation: Installation;
  candidate: Candidate;
  config: Partial<AdapterConfig>;
  /** Whether all that passes between the daemon and its workers is written down, unredacted. */
  isTraced: boolean;
}

/** A site whose daemon has the candidate installed. */
export class Venue {
  readonly site: Site;
  readonly client: ResilientClient;
  readonly traceDirectory: string;
  /** What a recording must not name. */
  readonly paths: Paths;
  readonly versionCommand: [string, ...string[]];

  constructor(site: Site, options: VenueOptions) {
    const { installation, candidate, config } = options;
    this.site = site;
    this.client = new ResilientClient(() => site.connect());
    const { command, versionArgs } = candidate.adapter.vendor;
    this.versionCommand = [config.bin ?? command, ...versionArgs];
    this.traceDirectory = join(site.root, 'traces');
    mkdirSync(this.traceDirectory);
    const { root, repository, env, paths } = site;
    const programs = { crewd: installation.root, plugin: candidate.directory, node: process.execPath };
    this.paths = { ...programs, root, repository, home: env.HOME!, runtime: paths.directory };
    const layer: ConfigLayer = {
      plugins: this.install(options),
      adapters: { [CANDIDATE]: config, [LONE_CANDIDATE]: { ...config, subagents: 'cancel' } },
      limits: { maxConcurrentWorkers: 64, orphanGraceSec: 60 },
    };
    env.CREW_FORCE_HIDDEN_DISPLAYS = '1';
    site.configFile = site.write(join(root, 'crew.json'), JSON.stringify(layer));
  }

  /** The next call starts another. `stop` ends the workers too, and `crash` leaves them running. */
  async endDaemon(how: 'stop' | 'crash'): Promise<void> {
    const connection = await this.client.connection();
    process.kill(readIdentity(this.site.paths)!.pid, how === 'stop' ? 'SIGTERM' : 'SIGKILL');
    await connection.closed;
  }

  async dispose(): Promise<void> {
    await this.client.close();
    await this.site.dispose();
  }

  /** Two packages with one entry, which Node then loads once. */
  private install({ candidate, isTraced }: VenueOptions): string[] {
    const { packageName: name, version, directory, manifest } = candidate;
    const urls = [pathToFileURL(join(directory, manifest.entry)), new URL('../recording/shim.js', import.meta.url)];
    const [entry, shim] = urls.map((url) => JSON.stringify(url));
    const shimmed = `import { shim } from ${shim};\nexport default shim(plugin, ${JSON.stringify(this.traceDirectory)}, ${JSON.stringify(directory)});`;
    const { root } = this.site;
    this.site.write(
      join(root, 'plugin.mjs'),
      `import plugin from ${entry};\n${isTraced ? shimmed : 'export default plugin;'}\n`,
    );
    return [CANDIDATE, LONE_CANDIDATE].map((alias) => {
      const crew = { ...manifest, name: alias, aliases: [], entry: 'index.mjs' };
      this.site.write(join(root, alias, 'package.json'), JSON.stringify({ name, version, crew }));
      this.site.write(join(root, alias, 'index.mjs'), "export { default } from '../plugin.mjs';\n");
      return join(root, alias);
    });
  }
}

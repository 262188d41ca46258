import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { CrewError } from '@crewd/protocol';
import type { Adapter, UserSetup, Vendor } from '@crewd/protocol/plugin';
import type { Script } from '../model/script.js';
import { ScriptedModel } from '../model/scripted-model.js';
import { startRefusingProxy } from '../offline/network-isolation.js';
import type { RefusingProxy } from '../offline/network-isolation.js';
import { scratchDirectory, TestProject } from './test-project.js';
import type { Crewd } from './test-project.js';

export interface SandboxOptions {
  crewd: Crewd;
  /** Where the vendor CLIs are. Nothing else of the caller's PATH gets in. */
  vendorDirectories: string[];
  /** The adapters whose vendors are pointed at the scripted model. */
  adapters: Adapter[];
  script: Script;
  /** If false, the repository is not marked as trusted, so the vendors show their trust dialogs. */
  trusted?: boolean;
  /** The name of one of the adapters' `userSetups`, to apply over their defaults. */
  setup?: string;
}

/** Variables that most terminals set. They change how vendors draw. */
const MODERN_TERMINAL = { LANG: 'C.UTF-8', COLORTERM: 'truecolor' };
const GIT_IDENTITY =
  '[user]\n\tname = Crew sandbox\n\temail = sandbox@example.invalid\n[init]\n\tdefaultBranch = main\n';

/** A scratch repository, a throwaway HOME and a scripted model, in which a real `crewd` runs real vendors. */
export class Sandbox extends TestProject {
  readonly home: string;
  readonly model: ScriptedModel;
  /** The set-up that `options.setup` named. The caller must write its `config` to Crew's config file. */
  userSetup: UserSetup | undefined;
  private readonly proxy: RefusingProxy;
  private readonly committed: string[] = [];

  private constructor(options: SandboxOptions, root: string, model: ScriptedModel, proxy: RefusingProxy) {
    const [home, scratch] = [join(root, 'home'), join(root, 'tmp')];
    const path = [...options.vendorDirectories, dirname(process.execPath), '/usr/local/bin', '/usr/bin', '/bin'];
    const env = { HOME: home, PATH: path.join(delimiter), TMPDIR: scratch, ...MODERN_TERMINAL, ...proxy.env };
    super(options.crewd, root, join(root, 'repo'), env);
    this.home = home;
    this.model = model;
    this.proxy = proxy;
    mkdirSync(scratch);
    this.write(join(home, '.gitconfig'), GIT_IDENTITY);
    this.write('README.md', '# Scratch\n\nA repository for trying Crew.\n');
  }

  static async create(options: SandboxOptions): Promise<Sandbox> {
    const formats = options.adapters.flatMap(({ scripted }) => scripted!.wireFormats ?? []);
    const [quotaStatus] = options.adapters.flatMap(({ scripted }) => scripted!.quotaStatus ?? []);
    const sandbox = new Sandbox(
      options,
      scratchDirectory(),
      await ScriptedModel.start(options.script, formats),
      await startRefusingProxy(),
    );
    sandbox.model.quotaStatus = quotaStatus;
    try {
      for (const adapter of options.adapters) sandbox.pointAtModel(adapter, options);
      for (const args of [
        ['init'],
        ['add', '--', 'README.md', ...sandbox.committed],
        ['commit', '--message', 'Add the README'],
      ])
        sandbox.git(...args);
      if (options.setup !== undefined && !sandbox.userSetup) throw new Error(`there is no set-up "${options.setup}"`);
      return sandbox;
    } catch (error) {
      await sandbox.dispose();
      throw error;
    }
  }

  git(...args: string[]): string {
    return execFileSync('git', args, { cwd: this.repository, env: this.env, encoding: 'utf8', stdio: 'pipe' });
  }

  override async dispose(): Promise<void> {
    await super.dispose();
    await this.model.close();
    this.proxy.close();
  }

  private pointAtModel({ scripted }: Adapter, { trusted = true, setup }: SandboxOptions): void {
    const { home, model, repository } = this;
    const request = { modelUrl: model.url, home, trusted: trusted ? [repository] : [] };
    const { env, files, repositoryFiles = {} } = scripted!.setup(request);
    for (const [name, content] of Object.entries(repositoryFiles)) this.committed.push(this.write(name, content));
    const changes =
      setup === undefined ? undefined : scripted!.userSetups?.(request).find(({ name }) => name === setup);
    this.userSetup ??= changes;
    for (const [name, value] of Object.entries({ ...env, ...changes?.env })) {
      if (value === null) delete this.env[name];
      else this.env[name] = value;
    }
    for (const [name, content] of Object.entries({ ...files, ...changes?.files }))
      this.write(resolve(home, name), content);
  }
}

/**
 * Installs the pinned vendors if they are missing or stale, and returns the directory of their commands. Returns
 * undefined outside a checkout of Crew.
 */
export function installPinnedVendors(root: string): string | undefined {
  const pinned = join(root, 'fixtures/vendors');
  if (!existsSync(pinned)) return undefined;
  const { status } = spawnSync(process.execPath, [join(root, 'host/scripts/install-if-stale.js'), pinned], {
    stdio: ['ignore', 2, 2],
  });
  if (status !== 0) throw new CrewError('the pinned vendors could not be installed', 'Run `npm run setup`.');
  return join(pinned, 'node_modules/.bin');
}

/**
 * Returns the PATH directories for running a vendor against the scripted model: the pinned install if it has the
 * vendor, otherwise the user's PATH. Empty if neither has the vendor.
 */
export function findVendorDirectories(root: string, { command }: Vendor): string[] {
  const pinned = [installPinnedVendors(root) ?? [], join(root, 'fixtures/agents/node_modules/.bin')].flat();
  const found = pinned.find((directory) => existsSync(join(directory, command)));
  if (found) return [found];
  const directories = (process.env.PATH ?? '').split(delimiter).filter((directory) => isAbsolute(directory));
  const isFound = isAbsolute(command)
    ? existsSync(command)
    : directories.some((directory) => existsSync(join(directory, command)));
  return isFound ? directories : [];
}

import { join } from 'node:path';
import { versionIn } from '@crewd/protocol';
import { scratchDirectory, Site } from '../sandbox/site.js';
import type { Scenario } from '../scenarios/scenario.js';
import { LiveWorld } from '../stage/live-world.js';
import { printedVersion } from '../stage/vendor-version.js';
import { Venue } from '../stage/venue.js';
import { Skip } from '../stage/verdicts.js';
import type { Method, Setting } from './method.js';
import { perform } from './trial.js';

const TIMEOUT_MS = 300_000;

/** Runs the real vendor as its user has set it up, with their account. Only Crew's own state is scratch. */
export class Account implements Method {
  private readonly setting: Setting;
  private readonly directory: string;

  constructor(setting: Setting, directory: string) {
    this.setting = setting;
    this.directory = directory;
  }

  async prepare(): Promise<string | null> {
    const venue = this.open();
    const printed = await printedVersion(venue).finally(() => venue.dispose());
    const { title, install } = this.setting.candidate.adapter.vendor;
    if (printed === '') throw new Skip(`${title} was not found, or did not start; install it with \`${install}\``);
    return versionIn(printed) ?? null;
  }

  async attempt(scenario: Scenario): Promise<string> {
    if (!scenario.suitsRealModel) throw new Skip('it needs a scripted model; add --scripted');
    const venue = this.open();
    const makeWorld = (): LiveWorld => new LiveWorld(venue.site.env);
    return perform(scenario, { ...this.setting, venue, makeWorld, hasRealModel: true, timeoutMs: TIMEOUT_MS }).finally(
      () => venue.dispose(),
    );
  }

  dispose(): Promise<void> {
    return Promise.resolve();
  }

  private open(): Venue {
    const { installation, candidate } = this.setting;
    const { bin, delivery, model, extraArgs, env } = candidate.config;
    const root = scratchDirectory();
    const variables = { ...(process.env as Record<string, string>), CREW_STATE_DIR: join(root, 'state') };
    const site = new Site(installation.crewd, root, this.directory, variables);
    return new Venue(site, { ...this.setting, config: { bin, delivery, model, extraArgs, env }, isTraced: false });
  }
}

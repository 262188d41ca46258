import { rmSync } from 'node:fs';
import { messageOf, narrowDisplay } from '@crewd/protocol';
import type { DisplayReport } from '@crewd/protocol';
import type { Availability, Display, DisplayContext, DisplayManifest } from '@crewd/protocol/plugin';
import { judge } from '../runner/trial.js';
import { scratchDirectory } from '../sandbox/site.js';
import { Skip } from '../stage/verdicts.js';
import { PaneTrial } from './pane-trial.js';
import { paneScenariosFor } from './scenarios.js';

type Result = DisplayReport['scenarios'][number];

export interface DisplayProofOptions {
  packageName: string;
  version: string;
  manifest: DisplayManifest;
  /** Its calls must have deadlines. */
  display: Display;
  /** Whether panes may be opened where the caller is, for a display that has no rehearsal. */
  mayOpenPanes: boolean;
  onResult(result: Result): void;
}

export async function proveDisplay(options: DisplayProofOptions): Promise<DisplayReport> {
  const { display, manifest } = options;
  const { capabilities } = manifest;
  const root = scratchDirectory();
  const scenarios: Result[] = [];
  const run = async (name: string, core: boolean, attempt: () => Promise<string>): Promise<void> => {
    const { downgrades: _none, ...result } = await judge({ name }, attempt);
    scenarios.push({ ...result, core });
    options.onResult(scenarios.at(-1)!);
  };

  let context: DisplayContext = { env: process.env as Record<string, string> };
  let rehearsed: DisplayContext | undefined;
  let found: Availability = { available: false, reason: 'its probe failed' };
  await run('probe', true, async () => {
    rehearsed = await display.rehearsal?.start(root, context).catch((error: unknown) => {
      found = { available: false, reason: `no private instance could be started: ${messageOf(error)}` };
      throw new Skip(found.reason);
    });
    found = await display.probe((context = rehearsed ?? context));
    if (!found.available && rehearsed) throw new Error(`it is unavailable inside its own rehearsal: ${found.reason}`);
    return found.available
      ? `available${rehearsed ? ' in a private instance' : ''}`
      : `not available here: ${found.reason}`;
  });

  const availability = found as Availability;
  const isIntrusive = capabilities.visible && !rehearsed && !options.mayOpenPanes;
  const reluctance = isIntrusive
    ? `it would open panes here; \`crewd conformance --display ${manifest.name}\` does`
    : undefined;
  const error = availability.available ? reluctance : availability.reason;
  const trial = new PaneTrial(display, capabilities, context, root);
  for (const scenario of paneScenariosFor(capabilities)) {
    await run(scenario.name, scenario.core, () =>
      error === undefined ? scenario.run(trial) : Promise.reject(new Skip(error)),
    );
    await trial.closeAll();
  }
  if (rehearsed) await display.rehearsal!.stop(rehearsed).catch(() => undefined);
  rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  return {
    display: manifest.name,
    plugin: { name: options.packageName, version: options.version },
    mode: 'live',
    version: (availability.available && availability.version) || null,
    createdAt: new Date().toISOString(),
    declaredCapabilities: capabilities,
    effectiveCapabilities: narrowDisplay(capabilities, scenarios),
    scenarios,
    passed: scenarios.every(({ passed }) => passed),
    ...(error !== undefined && { error }),
  };
}

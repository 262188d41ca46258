import { rmSync } from 'node:fs';
import { messageOf, narrowDisplay } from '@crewd/protocol';
import type { DisplayReport } from '@crewd/protocol';
import type { Availability, Display, DisplayContext, DisplayManifest } from '@crewd/protocol/plugin';
import { Skip } from '../context/checks.js';
import { scoreScenario } from '../runner/scenario-runner.js';
import { scratchDirectory } from '../sandbox/test-project.js';
import { DisplayScenarioContext, paneScenariosFor } from './scenarios.js';

type Result = DisplayReport['scenarios'][number];

export interface ProveDisplayOptions {
  packageName: string;
  version: string;
  manifest: DisplayManifest;
  /** The display under test. The caller must put a deadline on each of its methods. */
  display: Display;
  /** Whether panes may be opened in the caller's own terminal, for a display that has no `rehearsal`. */
  mayOpenPanes: boolean;
  onResult(result: Result): void;
}

export async function proveDisplay(options: ProveDisplayOptions): Promise<DisplayReport> {
  const { display, manifest } = options;
  const { capabilities } = manifest;
  const root = scratchDirectory();
  const scenarios: Result[] = [];
  const run = async (name: string, core: boolean, attempt: () => Promise<string>): Promise<void> => {
    const { downgrades: _none, ...result } = await scoreScenario({ name }, attempt);
    scenarios.push({ ...result, core });
    options.onResult(scenarios.at(-1)!);
  };

  let displayContext: DisplayContext = { env: process.env as Record<string, string> };
  let rehearsalContext: DisplayContext | undefined;
  let found: Availability = { available: false, reason: 'its probe failed' };
  await run('probe', true, async () => {
    rehearsalContext = await display.rehearsal?.start(root, displayContext).catch((error: unknown) => {
      found = { available: false, reason: `no private instance could be started: ${messageOf(error)}` };
      throw new Skip(found.reason);
    });
    found = await display.probe((displayContext = rehearsalContext ?? displayContext));
    if (!found.available && rehearsalContext)
      throw new Error(`it is unavailable inside its own rehearsal: ${found.reason}`);
    return found.available
      ? `available${rehearsalContext ? ' in a private instance' : ''}`
      : `not available here: ${found.reason}`;
  });

  const availability = found as Availability;
  const isIntrusive = capabilities.visible && !rehearsalContext && !options.mayOpenPanes;
  const intrusiveReason = isIntrusive
    ? `it would open panes here; \`crewd conformance --display ${manifest.name}\` does`
    : undefined;
  const error = availability.available ? intrusiveReason : availability.reason;
  const context = new DisplayScenarioContext(display, capabilities, displayContext, root);
  for (const scenario of paneScenariosFor(capabilities)) {
    await run(scenario.name, scenario.core, () =>
      error === undefined ? scenario.run(context) : Promise.reject(new Skip(error)),
    );
    await context.closeAll();
  }
  if (rehearsalContext) await display.rehearsal!.stop(rehearsalContext).catch(() => undefined);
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

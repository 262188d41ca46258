import type { AdapterCapabilities, DisplayCapabilities } from './plugin/manifest.js';
import type { AdapterReport, DisplayReport } from './schemas/reports.js';

type Name = keyof AdapterCapabilities;

/** Each capability's values, from weakest to strongest. */
const RANKS: { [Key in Name]?: AdapterCapabilities[Key][] } = {
  resume: ['none', 'session'],
  steering: ['none', 'queued', 'activeTurn'],
  approvals: ['none', 'observable', 'controllable'],
  structuredResult: [false, true],
  usage: ['none', 'aggregate', 'perTurn'],
  nested: ['none', 'observable'],
  workspaceControl: ['readOnly', 'write'],
  durability: ['runtimeScoped', 'vendorResumable'],
  workerTools: [false, true],
};

export interface Narrowed {
  capabilities: AdapterCapabilities;
  /** For each lowered capability, the failed scenario that lowered it. */
  disprovedBy: Partial<Record<Name, string>>;
}

/** Lowers the declared capabilities according to the failed scenarios. It never raises one. */
export function narrowCapabilities(declared: AdapterCapabilities, scenarios: AdapterReport['scenarios']): Narrowed {
  const narrowed: Narrowed = { capabilities: { ...declared }, disprovedBy: {} };
  for (const { name: scenario, downgrades = {} } of scenarios.filter(({ outcome }) => outcome === 'fail')) {
    for (const [name, value] of Object.entries(downgrades) as [Name, unknown][]) {
      const ranks: unknown[] = RANKS[name] ?? [];
      if (ranks.indexOf(value) >= ranks.indexOf(narrowed.capabilities[name])) continue;
      Object.assign(narrowed.capabilities, { [name]: value });
      narrowed.disprovedBy[name] = scenario;
    }
  }
  return narrowed;
}

export function narrowDisplay(
  declared: DisplayCapabilities,
  scenarios: DisplayReport['scenarios'],
): DisplayCapabilities {
  const failed = scenarios.filter(({ outcome }) => outcome === 'fail').map(({ name }) => name);
  return {
    ...declared,
    placements: declared.placements.filter((placement) => !failed.includes(`placement_${placement}`)),
    status: declared.status && !failed.includes('status'),
    notify: declared.notify && !failed.includes('notify'),
  };
}

/**
 * Extracts the version from the output of a vendor's `versionArgs`. Output of more than five lines is taken for help
 * text, and gives no version.
 */
export function versionIn(output: string): string | undefined {
  return output.trim().split('\n').length > 5 ? undefined : /\d+(\.\d+)+(-[\w.]*\w)?/.exec(output)?.[0];
}

/** Says how to get a vendor's program, as the start of a remedy. */
export function installHint({ install }: { install: string }): string {
  return install === '' ? 'Install it' : `Install it with \`${install}\``;
}

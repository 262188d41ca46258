import { CrewError } from '@crewd/protocol';
import type { Result } from '@crewd/protocol';

export type AdapterEntry = Result<'adapter/list'>['adapters'][number];

export type Resolution =
  | { outcome: 'exact' | 'alias' | 'match' | 'unverified'; model: string; note?: string }
  | { outcome: 'ambiguous'; matches: string[] };

/** What a name means for an adapter, given the ids in omp's catalogue for its provider. */
export function resolveModel(given: string, { name, models }: AdapterEntry, ids: string[]): Resolution {
  if (!models || ids.includes(given)) return { outcome: 'exact', model: given };
  const { provider, aliases } = models;
  const aliased = Object.hasOwn(aliases, given) ? aliases[given]! : undefined;
  if (aliased)
    return {
      outcome: 'alias',
      model: aliased,
      note: `model: ${aliased} (resolved "${given}" via ${name}'s own alias table)`,
    };
  if (Object.values(aliases).includes(given)) return { outcome: 'exact', model: given };
  const matches = ids.filter((id) => id.toLowerCase().includes(given.toLowerCase()));
  if (matches.length > 1) return { outcome: 'ambiguous', matches };
  const [model] = matches;
  if (model)
    return {
      outcome: 'match',
      model,
      note: `model: ${model} (resolved "${given}" -- the only ${provider} model matching it)`,
    };
  const note = `model: ${given} (not in omp's catalogue for ${provider}; passing through UNVERIFIED -- the vendor will reject it if it is wrong)`;
  return { outcome: 'unverified', model: given, note };
}

/** With a model configured, a name that the leader gives is only ever compared with it. */
export function confirmModel(
  given: string | undefined,
  adapter: AdapterEntry,
  stored: string,
  ids: string[],
  notes: string[],
): string {
  if (given === undefined) return stored;
  const [asked, configured] = [given, stored].map((name) => resolveModel(name, adapter, ids)) as [
    Resolution,
    Resolution,
  ];
  if (asked.outcome === 'ambiguous') {
    if (given === stored) return stored;
    const cause = `"${given}" matches ${asked.matches.length} models for adapter ${adapter.name}: ${asked.matches.join(', ')} -- name one of them exactly.`;
    throw new CrewError(`model-ambiguous: ${cause}`, 'Or leave the model out, for the configured one.');
  }
  if (asked.model !== (configured.outcome === 'ambiguous' ? stored : configured.model)) {
    throw new CrewError(
      `model-conflict: model already configured as ${stored} for adapter ${adapter.name} -- crew_profile never overwrites a stored model; edit the repository's .omp/crew.json directly to change it (/crew config path locates it).`,
      'Leave the model out, for the configured one.',
    );
  }
  if (asked.note) notes.push(asked.note);
  return asked.model;
}

import { CrewError } from '@crewd/protocol';
import type { ResilientClient } from '@crewd/protocol';
import { choose } from './dialogs.js';
import { confirmModel, resolveModel } from './models.js';
import type { AdapterEntry } from './models.js';
import type { Context } from './omp-api.js';

export interface ModelQuestion {
  adapter: string;
  /** The leader's word, which is never a decision where a person can make one. */
  asked: string | undefined;
  notes: string[];
  signal?: AbortSignal;
}

function notConfigured(adapter: string, why: string, remedy: string): CrewError {
  return new CrewError(`model-not-configured: adapter ${adapter} has no model yet, and ${why}`, remedy);
}

async function askPerson(
  context: Context,
  adapter: AdapterEntry,
  ids: string[],
  { asked, signal }: ModelQuestion,
): Promise<string> {
  const { name, models } = adapter;
  const remedy = `The person can set adapters.${name}.model in .omp/crew.json.`;
  const options = ids.length > 0 ? ids : [...new Set(Object.values(models!.aliases))];
  if (options.length === 0) throw notConfigured(name, 'there is none to offer', remedy);
  const source = ids.length > 0 ? `omp's catalogue for ${models!.provider}` : `${name}'s own model families`;
  const suggestion = asked === undefined ? undefined : resolveModel(asked, adapter, ids);
  const suggested = suggestion && suggestion.outcome !== 'ambiguous' ? options.indexOf(suggestion.model) : -1;
  const chosen = await choose(
    context,
    `Which model should ${name} workers use? From ${source}`,
    options,
    Math.max(suggested, 0),
    signal,
  );
  if (chosen === undefined)
    throw notConfigured(name, context.hasUI ? 'none was chosen' : 'there is no person to ask', remedy);
  return chosen;
}

/** The model for a launch: the configured one or, the first time, the one that a person picks. */
export async function chooseModel(context: Context, client: ResilientClient, question: ModelQuestion): Promise<string> {
  const { adapter: name, asked, notes } = question;
  const { adapters } = await client.call('adapter/list', {});
  const adapter = adapters.find((entry) => [entry.name, ...entry.aliases].includes(name));
  const ids = context.models.list().flatMap(({ provider, id }) => (provider === adapter?.models?.provider ? id : []));
  if (adapter?.model) return confirmModel(asked, adapter, adapter.model, ids, notes);
  if (!adapter?.models) {
    if (asked !== undefined) return asked;
    const installed = adapters.map((entry) => entry.name).join(', ');
    throw notConfigured(
      name,
      'Crew knows no list of its models',
      adapter ? 'Pass a model.' : `It is not installed; these are: ${installed}.`,
    );
  }
  const model = await askPerson(context, adapter, ids, question);
  const { file } = await client.call('adapter/setModel', { adapter: name, model });
  notes.push(`model: ${model} (chosen by the person, and stored in ${file})`);
  return model;
}

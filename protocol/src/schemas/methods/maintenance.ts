import { Type } from 'typebox';
import { Models } from '../../plugin/manifest.js';
import { Count, Journaled, Name, Nullable, Strict } from '../common.js';

export const MAINTENANCE_METHODS = {
  'adapter/list': {
    summary: 'Lists the installed adapters, each with the model that the config gives it.',
    params: Strict({}),
    result: Type.Object({
      adapters: Type.Array(
        Type.Object({
          name: Type.String(),
          aliases: Type.Array(Type.String()),
          enabled: Type.Boolean(),
          model: Nullable(Type.String()),
          models: Nullable(Models),
        }),
      ),
    }),
  },
  'adapter/setModel': {
    summary: "Writes an adapter's model into the repository's `.omp/crew.json`. It never overwrites a configured one.",
    params: Strict({ adapter: Name, model: Name }),
    result: Type.Object({ file: Type.String() }),
  },
  'retention/clean': {
    summary:
      'Deletes the ended runs that `retention` no longer keeps, with their events and artifacts. Empties the cache of prepare steps.',
    params: Strict({}),
    result: Type.Object({
      deletedEvents: Count,
      runsPruned: Count,
      cacheBytesFreed: Type.Optional(Count),
      ...Journaled,
    }),
  },
};

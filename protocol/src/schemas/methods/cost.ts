import { Type } from 'typebox';
import { Count, Dollars, Name, Nullable, Strict } from '../common.js';

const { Optional } = Type;

const Spending = {
  /** The runs that used tokens in the period. */
  runs: Count,
  /** How many of them have no known cost, and so are not in `cost`. */
  unknownRuns: Count,
  inputTokens: Count,
  cachedInputTokens: Count,
  outputTokens: Count,
  /** Null if no run has a known cost. It is an estimate if any part of it is. */
  cost: Nullable(Type.Object({ usd: Dollars, isEstimate: Type.Boolean() })),
};

export const COST_METHODS = {
  'cost/report': {
    summary: 'Sums the tokens and dollars that runs have spent, by adapter, task or day.',
    params: Strict({
      /** Counts only what was spent at or after this time. */
      since: Optional(
        Type.String({
          pattern: '^\\d{4}-\\d\\d-\\d\\dT[\\d:.]+Z$',
          title: 'a time in UTC, such as 2030-01-31T09:00:00.000Z',
        }),
      ),
      /** The default is `adapter`. */
      by: Optional(Type.Enum(['adapter', 'task', 'day'])),
      /** The zone that days are counted in, such as `Europe/Paris`. The default is the daemon's. */
      timeZone: Optional(Name),
    }),
    result: Type.Object({
      total: Type.Object(Spending),
      /** `key` is an adapter's name, a task's id or a date. The newest day comes first, or else the highest cost. */
      groups: Type.Array(Type.Object({ key: Type.String(), title: Optional(Type.String()), ...Spending })),
      /** How many further groups there are. `total` includes them. */
      omitted: Count,
      /** Why costs are unknown: a model with no price, or else an adapter that reported no model or no tokens. */
      unpriced: Type.Array(Type.Object({ adapter: Type.String(), model: Nullable(Type.String()), runs: Count })),
    }),
  },
};

import { createRequire } from 'node:module';
import { join } from 'node:path';
import { messageOf } from '@crewd/protocol';
import type { Config } from '@crewd/protocol';
import { SettingsSource } from '../../core/config/settings-source.js';
import type { Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import type { ModelCall, Pricer } from '../../core/hooks.js';
import { Diagnostics } from '../../core/journal/diagnostics.js';
import { service } from '../../system/injection.js';
import { INSTALLATION } from '../../system/installation.js';

const TABLE_FILE = join(INSTALLATION.root, 'host/bundle/price-table.cjs');

/** Prices calls from the config alone. A cache rate that is not given is the rate for input. */
export function pricerOf(prices: Config['prices']): Pricer {
  return ({ model, inputTokens, cachedInputTokens, cacheWriteTokens, outputTokens }) => {
    if (!Object.hasOwn(prices, model)) return undefined;
    const { input, output, cachedInput = input, cacheWrite = input } = prices[model]!;
    const fresh = Math.max(inputTokens - cachedInputTokens - cacheWriteTokens, 0);
    const inputCost = fresh * input + cachedInputTokens * cachedInput + cacheWriteTokens * cacheWrite;
    return (inputCost + outputTokens * output) / 1e6;
  };
}

/** Prices model calls as they are reported: from the config, or else from the built-in table. It never throws. */
@service()
export class Prices implements Service {
  private configured: Config['prices'] = {};
  private table: Pricer | undefined;

  constructor(
    private readonly hooks: Hooks,
    private readonly settings: SettingsSource,
    private readonly diagnostics: Diagnostics,
  ) {}

  register(): void {
    this.hooks.add({ pricer: () => this.pricer() });
  }

  private pricer(): Pricer {
    try {
      this.configured = this.settings.read().config.prices;
    } catch {
      // Keeps the prices last read, since a config that is being edited must not stop a live run.
    }
    const fromConfig = pricerOf(this.configured);
    return (call) => fromConfig(call) ?? this.fromTable(call);
  }

  private fromTable(call: ModelCall): number | undefined {
    try {
      this.table ??= (createRequire(import.meta.url)(TABLE_FILE) as { priceFromTable: Pricer }).priceFromTable;
      return this.table(call);
    } catch (error) {
      const cause = `the price table failed for ${call.model}: ${messageOf(error)}`;
      this.diagnostics.warn('price_table_failed', [`${cause}. Add the model to \`prices\` in crew.json.`]);
      return undefined;
    }
  }
}

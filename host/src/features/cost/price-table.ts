// The built-in prices. This file is bundled apart and loaded on first use, since the library takes 20 MB.
import { calcPrice } from '@pydantic/genai-prices';
import type { ModelCall } from '../../core/hooks.js';

/** Prices a call from the data in the library. Only its `updatePrices` would fetch any. */
export function priceFromTable(call: ModelCall): number | undefined {
  const usage = {
    // The library refuses counts in which the cache's share is larger than the whole.
    input_tokens: Math.max(call.inputTokens, call.cachedInputTokens + call.cacheWriteTokens),
    cache_read_tokens: call.cachedInputTokens,
    cache_write_tokens: call.cacheWriteTokens,
    output_tokens: call.outputTokens,
  };
  // Drops a provider, as in `anthropic/claude-haiku-4-5`.
  const found = calcPrice(usage, call.model.split('/').at(-1)!);
  // The table lists some models without any price, which the library counts as free.
  return found && Object.keys(found.model_price).length > 0 ? found.total_price : undefined;
}

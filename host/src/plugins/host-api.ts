import { PLUGIN_API_VERSION } from '@crewd/protocol';
import type { HostApi } from '@crewd/protocol/plugin';
import { hashJson } from '../system/hashes.js';
import { shellQuote } from '../system/programs.js';
import { readComposer } from './composer.js';
import { keysFor } from './key-bindings.js';
import { paste, pasteLine } from './pasting.js';

export const HOST_API: HostApi = Object.freeze({
  apiVersion: PLUGIN_API_VERSION,
  paste,
  pasteLine,
  keysFor,
  readComposer,
  shellQuote,
  digest: (value: unknown): string => hashJson(value).slice(0, 16),
});

import { PLUGIN_API_VERSION } from '@crewd/protocol';
import type { HostApi } from '@crewd/protocol/plugin';
import { shellQuote } from '../../system/commands.js';
import { hashJson } from '../../system/hashes.js';
import { readComposer } from './composer.js';
import { keysFor, paste, pasteLine } from './keystrokes.js';

function signed(sign: string, text: string): string[] {
  return text === ''
    ? []
    : text
        .replace(/\n$/, '')
        .split('\n')
        .map((line) => sign + line);
}

export const HOST_API: HostApi = Object.freeze({
  apiVersion: PLUGIN_API_VERSION,
  paste,
  pasteLine,
  keysFor,
  readComposer,
  shellQuote,
  showChange: (before: string, after: string): string => [...signed('-', before), ...signed('+', after)].join('\n'),
  digest: (value: unknown): string => hashJson(value).slice(0, 16),
});

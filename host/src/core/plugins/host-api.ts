import { PLUGIN_API_VERSION } from '@crewd/protocol';
import type { HostApi, Observation } from '@crewd/protocol/plugin';
import { shellQuote } from '../../system/commands.js';
import { hashJson } from '../../system/hashes.js';
import { readComposer } from './composer.js';
import { inFile, keysFor, paste, pasteLine } from './keystrokes.js';

function signed(sign: string, text: string): string[] {
  return text === ''
    ? []
    : text
        .replace(/\n$/, '')
        .split('\n')
        .map((line) => sign + line);
}

const QUOTA_WORDS = /\b(quota|credit balance|usage limit|rate.?limit|billing|insufficient (credits|funds|balance))/i;

function failedTurn(detail: string, status?: number): Observation {
  const isQuota = status === 402 || status === 429 || QUOTA_WORDS.test(detail);
  return { type: 'turnEnded', outcome: isQuota ? 'quota' : 'apiError', detail };
}

function flags(values: Parameters<HostApi['flags']>[0]): string[] {
  return Object.entries(values).flatMap(([name, value]) => (value === true ? name : value ? `${name}=${value}` : []));
}

function textOf(content: unknown): string {
  if (Array.isArray(content)) return content.map(textOf).join('');
  const text: unknown = typeof content === 'object' ? content && Reflect.get(content, 'text') : content;
  return typeof text === 'string' ? text : '';
}

export const HOST_API: HostApi = Object.freeze({
  apiVersion: PLUGIN_API_VERSION,
  paste,
  pasteLine,
  inFile,
  literal: (text: string, commands: RegExp = /^\s*\//): string => (commands.test(text) ? `Task: ${text}` : text),
  flags,
  failedTurn,
  textOf,
  keysFor,
  readComposer,
  shellQuote,
  showChange: (before: string, after: string): string => [...signed('-', before), ...signed('+', after)].join('\n'),
  digest: (value: unknown): string => hashJson(value).slice(0, 16),
});

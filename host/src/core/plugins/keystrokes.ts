import { join } from 'node:path';
import type { Delivery, HostApi, PasteLimits, Prompt } from '@crewd/protocol/plugin';
import { showControls } from '../../system/text.js';

const MODIFIER_BITS: Record<string, number> = {
  shift: 1,
  alt: 2,
  opt: 2,
  option: 2,
  meta: 2,
  ctrl: 4,
  control: 4,
  super: 8,
  cmd: 8,
};
const [ALT, CTRL] = [2, 4];
const NAMED_KEYS: Record<string, string> = {
  enter: '\r',
  return: '\r',
  tab: '\t',
  esc: '\x1b',
  escape: '\x1b',
  space: ' ',
};
/** The numbers of F1 to F12 in `CSI n ~`. */
const FUNCTION_KEYS = [11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24];

function keysForStroke(stroke: string): string | null {
  const names = stroke.split(/[+-](?=.)/);
  const name = names.pop()!;
  if (!names.every((modifier) => Object.hasOwn(MODIFIER_BITS, modifier))) return null;
  const bits = names.reduce((sum, modifier) => sum | MODIFIER_BITS[modifier]!, 0);
  const functionKey = FUNCTION_KEYS[Number(/^f(\d+)$/.exec(name)?.[1]) - 1];
  if (functionKey !== undefined) return `\x1b[${functionKey}${bits === 0 ? '' : `;${bits + 1}`}~`;
  const key = Object.hasOwn(NAMED_KEYS, name) ? NAMED_KEYS[name]! : name;
  if (key.length !== 1) return null;
  if (bits === 0) return key;
  if (bits === ALT) return `\x1b${key}`;
  // Leaves out h, i, j and m, whose control characters are those of Backspace, Tab and Enter.
  if (bits === CTRL && /[a-gk-ln-z]/.test(key)) return String.fromCharCode(key.charCodeAt(0) & 0x1f);
  return `\x1b[${key.charCodeAt(0)};${bits + 1}u`;
}

export function keysFor(binding: string): string | null {
  const strokes = binding.trim().toLowerCase().split(/\s+/).map(keysForStroke);
  return strokes.includes(null) ? null : strokes.join('');
}

/**
 * Matches two or more words, the first of them plain. No vendor's command (`exit`, `/clear`, `!ls`) looks like that.
 */
const PLAIN_PROSE = /^[\p{L}\p{N}][\p{L}\p{N},'’]* +\S/u;

function literal(text: string, { commands }: PasteLimits): string {
  const shown = showControls(text).trimEnd();
  const isCommand = commands ? commands.test(shown.trimStart()) : !PLAIN_PROSE.test(shown);
  return `${isCommand ? 'Task: ' : ''}${shown} `;
}

function bracketed(text: string): string {
  return `\x1b[200~${text}\x1b[201~`;
}

function cut(text: string, { chars, lines }: NonNullable<PasteLimits['pieces']>): string[] {
  const pieces = [''];
  let lineCount = 1;
  for (const character of text) {
    const isNewline = character === '\n';
    if (pieces.at(-1)!.length + character.length > chars || (isNewline && lineCount === lines)) {
      pieces.push('');
      lineCount = 1;
    }
    pieces[pieces.length - 1] += character;
    if (isNewline) lineCount++;
  }
  return pieces;
}

function pasteKeys(text: string, { pieces }: PasteLimits): string {
  if (!pieces) return bracketed(text);
  const parts = pieces.breakAt ? text.split(pieces.breakAt) : [text];
  return parts
    .flatMap((part) => cut(part, pieces))
    .map(bracketed)
    .join('');
}

export function inFile({ messageId, text, directory }: Prompt): ReturnType<HostApi['inFile']> {
  const file = `messages/${messageId}.md`;
  const pointer = `My message is too long to paste, so it is in the file ${join(directory, file)} . Read all of it, and respond to that.`;
  return { pointer, files: { [file]: text } };
}

export function paste(prompt: Prompt, limits: PasteLimits): Delivery {
  const typed = literal(prompt.text, limits);
  // A tab counts as the four spaces that most composers make of it.
  if (Buffer.byteLength(typed.replaceAll('\t', '    ')) <= limits.maxBytes) {
    return { via: 'composer', keys: pasteKeys(typed, limits), submit: '\r' };
  }
  const { pointer, files } = inFile(prompt);
  return { via: 'composer', keys: pasteKeys(literal(pointer, limits), limits), submit: '\r', files };
}

export function pasteLine(text: string): string {
  return bracketed(showControls(text).replace(/\s+/g, ' '));
}

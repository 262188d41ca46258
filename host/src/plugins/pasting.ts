import { join } from 'node:path';
import type { Delivery, PasteLimits, Prompt } from '@crewd/protocol/plugin';
import { showControls } from '../system/terminal-text.js';

/** Two words or more, the first plain. No vendor's command looks like that; `exit`, `/clear` and `!ls` do not. */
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

function keysFor(text: string, { pieces }: PasteLimits): string {
  if (!pieces) return bracketed(text);
  const parts = pieces.breakAt ? text.split(pieces.breakAt) : [text];
  return parts
    .flatMap((part) => cut(part, pieces))
    .map(bracketed)
    .join('');
}

export function paste({ messageId, text, directory }: Prompt, limits: PasteLimits): Delivery {
  const typed = literal(text, limits);
  // A tab counts as the four spaces that most composers make of it.
  if (Buffer.byteLength(typed.replaceAll('\t', '    ')) <= limits.maxBytes) {
    return { via: 'composer', keys: keysFor(typed, limits), submit: '\r' };
  }
  const file = `messages/${messageId}.md`;
  const pointer = `My message is too long to paste, so it is in the file ${join(directory, file)} . Read all of it, and respond to that.`;
  return { via: 'composer', keys: keysFor(literal(pointer, limits), limits), submit: '\r', files: { [file]: text } };
}

export function pasteLine(text: string): string {
  return bracketed(showControls(text).replace(/\s+/g, ' '));
}

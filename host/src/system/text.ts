export { withoutMentions } from '@crewd/protocol';

function encodingOf(bytes: Buffer): string {
  const [first, second] = bytes;
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}

/** Decodes UTF-8 or UTF-16 text, with or without a byte-order mark. Throws on anything else instead of guessing. */
export function decodeText(bytes: Buffer): string {
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    throw new Error('it is not UTF-8 or UTF-16 text');
  }
}

/** Encodes text in the encoding of `original`, with a byte-order mark if `original` has one. */
export function encodeLike(original: Buffer, text: string): Buffer {
  const encoding = encodingOf(original);
  const hasMark = new TextDecoder(encoding, { ignoreBOM: true }).decode(original.subarray(0, 4)).startsWith('\ufeff');
  const bytes = Buffer.from(hasMark ? `\ufeff${text}` : text, encoding === 'utf-8' ? 'utf8' : 'utf16le');
  return encoding === 'utf-16be' ? bytes.swap16() : bytes;
}

// oxlint-disable no-control-regex -- control characters are what this file keeps out of a terminal
const CONTROL_PICTURES = 0x24_00;

/** Replaces control characters, except newline and tab, with visible symbols. */
export function showControls(text: string): string {
  return text
    .replace(/\r\n?/g, '\n')
    .replace(/[\x00-\x08\x0b-\x1f]/g, (control) => String.fromCharCode(CONTROL_PICTURES + control.charCodeAt(0)))
    .replace(/[\x7f-\x9f]/g, (control) => `\\x${control.charCodeAt(0).toString(16)}`);
}

/** At most so many UTF-16 units of a text, with no character cut in half. */
export function startOf(text: string, length: number): string {
  return text.slice(0, length).replace(/[\ud800-\udbff]$/, '');
}

/** Cuts a text that is longer than `length`, and then adds an ellipsis. */
export function clip(text: string, length: number): string {
  return text.length > length ? `${startOf(text, length)}…` : text;
}

/** A number with its noun, such as "1 file" or "2 files". */
export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

/** Offers commands as alternatives. */
export function eitherCommand(commands: string[], space: string = ' '): string {
  return commands.map((command) => `\`${command}\``).join(` or${space}`);
}

/** The start of an id, which is how people see and type it. */
export function shortId(id: string): string {
  return id.slice(0, 8);
}

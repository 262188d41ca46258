import { createReadStream, fstatSync } from 'node:fs';
import { CrewError, LIMITS, messageOf } from '@crewd/protocol';
import { readStreamUpTo } from '../../system/bounded-reading.js';
import { decodeText } from '../../system/text.js';
import type { Invocation } from './invocation.js';
import { tell } from './output.js';

/**
 * Where reading stops, so that an endless stream is refused at once. It allows for UTF-16, which takes twice the room.
 */
const MAX_FILE_BYTES = 2 * LIMITS.promptBytes + 2;

async function readBounded(path: string): Promise<string> {
  const stream = path === '-' ? process.stdin : createReadStream(path);
  return decodeText(await readStreamUpTo(stream, MAX_FILE_BYTES, `${LIMITS.promptBytes} bytes (1 MiB)`));
}

/** Reads a text file, or standard input if the path is `-`. */
export function readTextFile(path: string): Promise<string> {
  return readBounded(path).catch((error: unknown) => {
    const source = path === '-' ? 'standard input' : path;
    throw new CrewError(
      `cannot read the text from ${source}: ${messageOf(error)}`,
      'Give a text file of up to 1 MiB.',
      { code: 'file_unusable' },
    );
  });
}

/** Whether standard input is a pipe, or a file with something in it. It is not read, since that could wait for ever. */
function isInputPiped(): boolean {
  const stats = fstatSync(0);
  return stats.isFIFO() || (stats.isFile() && stats.size > 0);
}

/** The command's second argument, the file that the flag names, or the one followed by the other. */
export async function promptText(invocation: Invocation, flag: string = '--prompt-file'): Promise<string> {
  const [, text] = invocation.args;
  const path = invocation.text(flag);
  if (text === undefined && path === undefined) throw invocation.misuse(`give the text, or ${flag}`);
  const readsInput = [path, invocation.text('--brief-file')].some(
    (each) => each === '-' || each?.startsWith('/dev/stdin'),
  );
  if (!readsInput && isInputPiped())
    tell(`crewd: the piped input is ignored; \`${flag} -\` adds it to the text`, 'yellow');
  const read = path === undefined ? undefined : await readTextFile(path);
  return [text, read].filter((part) => part !== undefined).join('\n\n');
}

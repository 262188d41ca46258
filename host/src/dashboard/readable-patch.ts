import type { Redactor } from '../journal/redactor.js';

const READ_BYTES = 8 * 1024 * 1024;
const SHOWN_CHARS = 300_000;
const CONTEXT_LINES = 3;
const CUT = '\\ The rest is cut. `crewd diff` has all of it.';

function isChange(line: string): boolean {
  return line.startsWith('+') || line.startsWith('-');
}

/** Leaves out the unchanged lines that are far from any change. */
function fold(lines: string[]): string[] {
  const isFar = lines.map(
    (line, index) =>
      line.startsWith(' ') &&
      !lines.slice(Math.max(index - CONTEXT_LINES, 0), index + CONTEXT_LINES + 1).some(isChange),
  );
  return lines.flatMap((line, index) => (!isFar[index] ? line : isFar[index - 1] ? [] : '@@ …'));
}

function redactFile(file: string, redactor: Redactor): string {
  const start = file.indexOf('\n@@ ');
  if (start === -1) return redactor.detail(file.trimEnd(), Infinity);
  const body = file.slice(file.indexOf('\n', start + 1) + 1).replace(/\n$/, '');
  const lines = redactor.detail(body, Infinity).split('\n');
  const hidden = body.split('\n').filter(isChange).length - lines.filter(isChange).length;
  const note = hidden > 0 ? [`\\ Changed lines that a redaction hides: ${hidden}`] : [];
  return [redactor.detail(file.slice(0, start), Infinity), '@@', ...fold(lines), ...note].join('\n');
}

/** Takes a patch that has each file whole, since part of a secret matches no rule. */
export async function readablePatch(patch: Buffer, redactor: Redactor): Promise<string> {
  const files = patch.toString('utf8', 0, READ_BYTES).split(/(?<=\n)(?=diff --git )/);
  const isWhole = patch.length <= READ_BYTES;
  let shown = '';
  for (const file of isWhole ? files : files.slice(0, -1)) {
    shown += `${redactFile(file, redactor)}\n`;
    if (shown.length > SHOWN_CHARS) return `${shown.slice(0, SHOWN_CHARS)}\n${CUT}`;
    // Workers must not wait for it.
    await new Promise(setImmediate);
  }
  return isWhole ? shown.trimEnd() : shown + CUT;
}

import { BASE64, matchAt } from './rule.js';
import type { Span } from './rule.js';
import { looksGenerated, readsAsName } from './values.js';

const KEY_HEADER = /-----BEGIN [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----/g;
/** What may lie between a key's lines: line ends, the quotes of source code, the prefixes of a listing, and PEM's headers. */
const KEY_GAP = String.raw`(?:[\s"',#→-]|(?<=\d)\||(?<=\n)>|\\{1,4}[rnt"]|\+(?=\s)|\d{1,6}(?=[→\t|:-])|:|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,80}){1,96}?`;
const KEY_LINE = new RegExp(`(?<gap>${KEY_GAP})(?<line>=?[${BASE64}][${BASE64}]*={0,2})(?![→\t|:]|-[^-])`, 'y');
const KEY_FOOTER = new RegExp(String.raw`(?<gap>${KEY_GAP})?-----END [A-Z0-9 ]{0,48}-----`, 'y');
const ONLY_LINE_ENDS = /^(?:\s|\\+[rn]|(?<=[\nn])[+-])*$/;

/** Tells a key's line from a word, a path or an assignment that follows a header. */
function isKeyLine(line: string, gap: string, next: string): boolean {
  const start = line.slice(0, 64);
  if (readsAsName(line) || (/^\/[A-Za-z]{3,}\/|^[A-Z]{1,15}=?$/.test(line) && !looksGenerated(line))) return false;
  if (line.length >= 32 && /[A-Z].*[A-Z].*[A-Z]/.test(start)) return true;
  const isAlone = /\n|\\n|^\s+$/.test(gap) && /^[\s\\"'`]?$/.test(next);
  return isAlone && (line.length >= 16 || !/^ +$/.test(gap)) && /[A-Z].*[A-Z\d=]|\d.*[A-Z=]|==/.test(start);
}

/**
 * Finds the base64 lines of private keys. A header alone is no secret, and whatever follows it that is not a key's line
 * stays. The header and the footer are hidden too where only line ends part them from the lines.
 */
export function findPrivateKeys(text: string): Span[] {
  const spans: Span[] = [];
  for (const header of text.matchAll(KEY_HEADER)) {
    let position = header.index + header[0].length;
    let last: Span | undefined;
    for (let found; (found = matchAt(KEY_LINE, text, position)); position += found[0].length) {
      const { gap, line } = found.groups as Record<'gap' | 'line', string>;
      const end = position + found[0].length;
      if (!isKeyLine(line, gap, text.charAt(end))) break;
      const joins = ONLY_LINE_ENDS.test(gap);
      if (last && joins) last.end = end;
      else spans.push((last = { start: joins ? header.index : end - line.length, end, name: 'private_key' }));
    }
    const footer = last && matchAt(KEY_FOOTER, text, position);
    if (footer && ONLY_LINE_ENDS.test(footer.groups!.gap ?? '')) last!.end = position + footer[0].length;
  }
  return spans;
}

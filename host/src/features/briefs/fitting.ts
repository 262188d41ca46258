// Fits a task's records into a number of bytes, so that no one long record crowds out the others.

export interface Entry {
  /** Crew's own words, which are never cut. */
  label: string;
  body: string;
}

export interface Section {
  heading: string;
  /** The entries, most important first. */
  entries: Entry[];
}

export interface Fitted {
  text: string;
  omitted: { entries: number; chars: number };
}

/** The least of a body worth showing. An entry with less room is left out. */
const LEAST_BODY_BYTES = 80;
/** Room for `… [+1234567 chars]` after a body, or for ` (1234 of 1234)` after a heading. */
const MARK_BYTES = 20;

const size = (text: string): number => Buffer.byteLength(text);
const sum = (numbers: number[]): number => numbers.reduce((total, each) => total + each, 0);
/** Indents a body's later lines, so that no line of a worker's can pass for one of Crew's. */
const indented = (body: string): string => body.replace(/\r\n?|[\n\u2028\u2029]/g, '\n    ');
const labelBytes = ({ label }: Entry): number => size(`- ${label}: \n`);
const bodyBytes = ({ body }: Entry): number => size(indented(body));

/** Divides the bytes equally. Whatever one share does not need goes to the others. */
function share(bytes: number, wants: number[]): number[] {
  const shares = [...wants];
  let [left, waiting] = [Math.max(bytes, 0), wants.length];
  for (const [index, want] of [...wants.entries()].toSorted((a, b) => a[1] - b[1])) {
    shares[index] = Math.min(want, Math.floor(left / waiting--));
    left -= shares[index];
  }
  return shares;
}

/** The longest start of a text that takes no more than this once it is indented. */
function startOf(body: string, bytes: number): string {
  let [end, left] = [0, bytes];
  for (const character of body) {
    if ((left -= size(indented(character))) < 0) break;
    end += character.length;
  }
  return body.slice(0, end);
}

function fitSection({ heading, entries }: Section, bytes: number): Fitted {
  const room = bytes - size(`${heading}:\n`) - MARK_BYTES;
  let needed = 0;
  const shown = entries.filter(
    (entry) => (needed += labelBytes(entry) + Math.min(bodyBytes(entry), LEAST_BODY_BYTES)) <= room,
  );
  const shares = share(room - sum(shown.map(labelBytes)), shown.map(bodyBytes));
  let chars = sum(entries.slice(shown.length).map(({ body }) => body.length));
  const lines = shown.map((entry, index) => {
    const { label, body } = entry;
    const kept = bodyBytes(entry) <= shares[index]! ? body : startOf(body, shares[index]! - MARK_BYTES);
    chars += body.length - kept.length;
    const mark = kept === body ? '' : `… [+${body.length - kept.length} chars]`;
    return `- ${label}${body === '' ? '' : ': '}${indented(kept)}${mark}\n`;
  });
  const count = shown.length < entries.length ? ` (${shown.length} of ${entries.length})` : '';
  const text = shown.length === 0 ? '' : `${heading}${count}:\n${lines.join('')}`;
  return { text, omitted: { entries: entries.length - shown.length, chars } };
}

export function fitSections(all: Section[], bytes: number): Fitted {
  const sections = all.filter(({ entries }) => entries.length > 0);
  const wants = sections.map(
    ({ heading, entries }) =>
      size(`${heading}:\n`) + MARK_BYTES + sum(entries.map((entry) => labelBytes(entry) + bodyBytes(entry))),
  );
  const shares = share(bytes, wants);
  const fitted = sections.map((section, index) => fitSection(section, shares[index]!));
  return {
    text: fitted.map(({ text }) => text).join(''),
    omitted: {
      entries: sum(fitted.map(({ omitted }) => omitted.entries)),
      chars: sum(fitted.map(({ omitted }) => omitted.chars)),
    },
  };
}

import { showControls } from '../../system/text.js';

const STYLES = { dim: 2, red: 31, green: 32, yellow: 33 } as const;
export type Style = keyof typeof STYLES;

function styled(stream: NodeJS.WriteStream, text: string, style: Style | undefined): string {
  const safe = showControls(text);
  const hasColour = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  return style && hasColour ? `\x1b[${STYLES[style]}m${safe}\x1b[0m` : safe;
}

/** Prints a result, with control characters made visible. Much of the text comes from workers. */
export function print(text: string): void {
  process.stdout.write(`${styled(process.stdout, text, undefined)}\n`);
}

export function printJson(value: unknown, indent: number = 2): void {
  // Escapes DEL and the C1 controls. JSON leaves them bare, and some terminals obey them.
  const escape = (control: string): string => `\\u00${control.charCodeAt(0).toString(16)}`;
  process.stdout.write(`${JSON.stringify(value, null, indent).replace(/[\x7f-\x9f]/g, escape)}\n`);
}

/** Prints progress, a warning or an error to standard error. */
export function tell(text: string, style?: Style): void {
  process.stderr.write(`${styled(process.stderr, text, style)}\n`);
}

export function oneLine(text: string, maxChars: number): string {
  const line = text.replace(/\s+/g, ' ').trim();
  return line.length > maxChars ? `${line.slice(0, maxChars - 1)}…` : line;
}

/** Indents all but the first line, so that a worker's text cannot pass for a line of Crew's. */
export function hanging(text: string, columns: number): string {
  return text.replaceAll('\n', `\n${' '.repeat(columns)}`);
}

/** Left-aligned columns. */
export function table(rows: string[][]): string {
  const widths = rows[0]?.map((_, column) => rows.reduce((widest, row) => Math.max(widest, row[column]!.length), 0));
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths![column]!))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

import { fstatSync, writeFileSync } from 'node:fs';
import { messageOf, RpcError } from '@crewd/protocol';
import type { CrewError } from '@crewd/protocol';
import { remedyOf } from '../../system/remedies.js';
import { clip, showControls } from '../../system/text.js';

const STYLES = { dim: 2, red: 31, green: 32, yellow: 33 } as const;
export type Style = keyof typeof STYLES;

function styled(stream: NodeJS.WriteStream, text: string, style: Style | undefined): string {
  const safe = showControls(text);
  const hasColour = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  return style && hasColour ? `\x1b[${STYLES[style]}m${safe}\x1b[0m` : safe;
}

/** What has become of standard output. */
export const output: { hasJson: boolean; failure: Error | undefined; mayBeClosed: boolean } = {
  hasJson: false,
  /** The first error in writing it. */
  failure: undefined,
  /** Set by a command that runs until its reader leaves, for which that is no failure. */
  mayBeClosed: false,
};

/** Writes exact bytes to standard output. */
export function write(data: string | Buffer): void {
  if (!fstatSync(process.stdout.fd).isFile()) return void process.stdout.write(data);
  try {
    // Node's stream ignores a short write to a file, which is how a disk that fills up first shows.
    writeFileSync(process.stdout.fd, data);
  } catch (error) {
    process.stdout.emit('error', error);
  }
}

/** Prints a result, with control characters made visible. Much of the text comes from workers. */
export function print(text: string): void {
  write(`${styled(process.stdout, text, undefined)}\n`);
}

export function printJson(value: unknown, indent: number = 2): void {
  // Escapes DEL and the C1 controls. JSON leaves them bare, and some terminals obey them.
  const escape = (control: string): string => `\\u00${control.charCodeAt(0).toString(16)}`;
  output.hasJson = true;
  write(`${JSON.stringify(value, null, indent).replace(/[\x7f-\x9f]/g, escape)}\n`);
}

/** Prints progress, a warning or an error to standard error. */
export function tell(text: string, style?: Style): void {
  process.stderr.write(`${styled(process.stderr, text, style)}\n`);
}

export function warn(warnings: string[] = []): void {
  for (const warning of warnings) tell(`crewd: ${warning}`, 'yellow');
}

export function oneLine(text: string, maxChars: number): string {
  const line = text.replace(/\s+/g, ' ').trim();
  return line.length > maxChars ? clip(line, maxChars - 1) : line;
}

/** Indents all but the first line, so that a worker's text cannot pass for a line of Crew's. */
export function hanging(text: string, columns: number): string {
  return text.replaceAll('\n', `\n${' '.repeat(columns)}`);
}

/** Left-aligned columns. Give `widthOf` where a cell may have characters that are not one column wide. */
export function table(rows: string[][], widthOf: (cell: string) => number = ({ length }) => length): string {
  const widths = rows[0]?.map((_, column) => rows.reduce((widest, row) => Math.max(widest, widthOf(row[column]!)), 0));
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell + ' '.repeat(widths![column]! - widthOf(cell)))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

/** Describes a failure for `--json`, in the shape of the daemon's own errors. */
export function errorJson(error: unknown): Pick<RpcError, 'code' | 'message' | 'data'> {
  const remedy = remedyOf(error);
  const { catalogueCode = remedy === undefined ? 'internal_error' : 'command_failed' } = error as Partial<CrewError>;
  const { code, message, data } =
    error instanceof RpcError ? error : new RpcError(catalogueCode, messageOf(error), remedy ?? 'Please report this.');
  return { code, message, data };
}

// oxlint-disable no-control-regex -- terminal sequences are made of control characters
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Screen } from '@crewd/protocol/plugin';
import { Skip } from '../context/checks.js';

/** The version of the recording format. Plugins ship their recordings, so every later release must still play it. */
export const FORMAT = 1;

/** A screen, stored as the rows that differ from the previous screen. Dim text is marked with terminal escape codes. */
export interface ScreenDiff extends Pick<Screen, 'cursor' | 'title'> {
  rows: Record<number, string>;
}

/**
 * One thing that happened between a vendor and its host. `at` is in milliseconds from the launch. In text, `{{name}}`
 * stands for a path, `{{uuid:N}}`, `{{short:N}}` and `{{hexLENGTH:N}}` for an id, and `{{iso:AT}}` and
 * `{{ms:AT}}` for a time.
 */
export type Step =
  | { draw: ScreenDiff }
  | { hook: string; callId: string; payload: unknown; at: number }
  | { hangUp: string }
  | { bridge: unknown; at: number }
  | { append: string; entry: unknown; at: number }
  | { replace: string; entry: unknown; at: number }
  /** The vendor called one of Crew's worker tools. */
  | { call: string; params: unknown }
  /** An action of the host's that the vendor waited for. */
  | { expect: unknown }
  /** A sync point, at which the scenario and the vendor wait for each other. */
  | { meet: string };

export interface RecordedLaunch {
  /** What the adapter's `launch` returned for the standard request. */
  launch: unknown;
  freshId: string;
  steps: Step[];
}

/** The recording of one scenario on a real vendor. */
export interface Recording {
  format: number;
  scenario: string;
  revision: number;
  vendorVersion: string | null;
  /** The values of `recordOrReplay` by name, such as whether a file existed or what the model was sent. */
  witnessed: Record<string, unknown>;
  launches: RecordedLaunch[];
}

/**
 * Writes a recording as JSON lines: the header, then each launch and its steps. One step a line keeps diffs readable.
 */
export function writeRecording(directory: string, { launches, ...header }: Recording): void {
  const lines = [header, ...launches.flatMap(({ steps, ...launch }) => [launch, ...steps])];
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, `${header.scenario}.jsonl`), lines.map((line) => `${JSON.stringify(line)}\n`).join(''));
}

export function readRecording(directory: string, scenario: string): Recording | undefined {
  const file = join(directory, `${scenario}.jsonl`);
  if (!existsSync(file)) return undefined;
  try {
    const [header, ...lines] = readFileSync(file, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line) as object);
    const recording = { ...header, launches: [] as RecordedLaunch[] } as Recording;
    for (const line of lines) {
      if ('launch' in line) recording.launches.push({ ...(line as RecordedLaunch), steps: [] });
      else recording.launches.at(-1)!.steps.push(line as Step);
    }
    return recording;
  } catch (error) {
    throw new Skip(`${file} is damaged, and the plugin's author must record it again`, { cause: error });
  }
}

const [DIM, BRIGHT] = ['\x1b[2m', '\x1b[22m'];

/** A worker's terminal is 40 rows by 120 columns while no viewer is attached. */
const ROWS: string[] = Array.from({ length: 40 }, () => '');
export const BLANK_SCREEN: Screen = {
  rows: ROWS,
  brightRows: ROWS,
  cursor: { row: 0, column: 0, visible: true },
  columns: 120,
  title: '',
};

function markDim(row: string, brightRow: string): string {
  const bright = Array.from(brightRow);
  const marked = Array.from(row, (character, index) =>
    character === ' ' || character === bright[index] ? character : DIM + character + BRIGHT,
  );
  return marked.join('').replace(/\x1b\[22m( *)\x1b\[2m/g, '$1');
}

/** Returns a function that encodes each screen as a diff against the previous one. */
export function createScreenEncoder(scrub: (text: string) => string): (screen: Screen) => ScreenDiff {
  let before: string[] = [];
  return ({ rows, brightRows, cursor, title }) => {
    const now = rows.map((row, index) => scrub(markDim(row, brightRows[index]!)));
    const changed = [...now.entries()].filter(([index, row]) => row !== (before[index] ?? ''));
    before = now;
    return { rows: Object.fromEntries(changed), cursor, title: scrub(title) };
  };
}

/** Returns a function that rebuilds each screen from its diff. */
export function createScreenDecoder(): (diff: ScreenDiff) => Screen {
  const marked = [...BLANK_SCREEN.rows];
  return ({ rows: changed, cursor, title }) => {
    Object.assign(marked, changed);
    const rows = marked.map((row) => row.replaceAll(DIM, '').replaceAll(BRIGHT, ''));
    const blanked = (_match: string, dim: string): string => ' '.repeat(Array.from(dim).length);
    const brightRows = marked.map((row) => row.replace(/\x1b\[2m(.*?)\x1b\[22m/g, blanked).trimEnd());
    return { rows, brightRows, cursor, columns: BLANK_SCREEN.columns, title };
  };
}

import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Screen } from '@crewd/protocol/plugin';
import { Skip } from '../stage/verdicts.js';

/** Plugins ship their recordings, so every later release must still play this one. */
export const FORMAT = 1;

/** A screen, as the rows that differ from the one before. Dim text is marked as a terminal would be told. */
export interface Drawing extends Pick<Screen, 'cursor' | 'title'> {
  rows: Record<number, string>;
}

/**
 * One thing that happened between a vendor and its host. `at` is in milliseconds from the launch. In text, `{{name}}`
 * stands for a path, `{{uuid:N}}`, `{{short:N}}` and `{{hexLENGTH:N}}` for an id, and `{{iso:AT}}` and `{{ms:AT}}` for a time.
 */
export type Step =
  | { draw: Drawing }
  | { hook: string; callId: string; payload: unknown; at: number }
  | { hangUp: string }
  | { bridge: unknown; at: number }
  | { append: string; entry: unknown; at: number }
  | { replace: string; entry: unknown; at: number }
  /** The vendor called one of Crew's worker tools. */
  | { call: string; params: unknown }
  /** The vendor went on only once the host had done this. */
  | { expect: unknown }
  /** The scenario and the vendor waited for each other here. */
  | { meet: string };

export interface RecordedLaunch {
  /** What the adapter asked for, given a standard request. */
  launch: unknown;
  freshId: string;
  steps: Step[];
}

/** One scenario, as a real vendor played it. */
export interface Recording {
  format: number;
  scenario: string;
  revision: number;
  vendorVersion: string | null;
  /** What the scenario saw outside Crew, such as a file, or what the model was sent. */
  witnessed: Record<string, unknown>;
  launches: RecordedLaunch[];
}

/** One JSON line for the header, and one for each launch and each step, so that a diff can be read. */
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

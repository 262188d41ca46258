// A scenario's trace, as an adapter's author reads it.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TraceLine } from '../recording/trace-file.js';

function describe(line: TraceLine): string[] {
  const json = JSON.stringify;
  switch (line.kind) {
    case 'launch':
      return [`launch ${json(line.standard)}`];
    case 'evidence':
      return [`evidence ${json(line.evidence)}`];
    case 'interpreted':
      return [`  state ${line.state}`, ...line.observations.map((each) => `  observation ${json(each)}`)];
    case 'action':
      return [`action ${json(line.action)}`];
    case 'screen': {
      const rows = line.screen.rows.join('\n').trimEnd().split('\n');
      return [`screen, read as ${json(line.reading)}`, ...rows.map((row) => `  | ${row}`)];
    }
    default:
      return [json(line)];
  }
}

export function writeTraceLog(directory: string, name: string, traces: TraceLine[][]): void {
  let shown = '';
  const isNew = (line: TraceLine): boolean => line.kind !== 'screen' || shown !== (shown = JSON.stringify(line));
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, `${name}.log`), `${traces.flat().filter(isNew).flatMap(describe).join('\n')}\n`);
}

import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { INSTALLATION } from '../../system/installation.js';
import { print } from '../output.js';

export function version(): void {
  print(`crewd ${INSTALLATION.version}`);
}

export function schema(): void {
  process.stdout.write(readFileSync(createRequire(import.meta.url).resolve('@crewd/protocol/crew.schema.json')));
}

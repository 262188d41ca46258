import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { INSTALLATION } from '../../system/installation.js';
import { print } from '../output.js';

export function version(): void {
  print(`crewd ${INSTALLATION.version}`);
}

export function extensionPath(): void {
  print(join(INSTALLATION.root, 'extension'));
}

export function readSchema(): string {
  return readFileSync(createRequire(import.meta.url).resolve('@crewd/protocol/crew.schema.json'), 'utf8');
}

export function schema(): void {
  process.stdout.write(readSchema());
}

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { configLayerPaths, CrewError } from '@crewd/protocol';
import { readLayer } from '../../config/layer-file.js';
import { isProjectLayer, recordTrust, splitLayer } from '../../config/trust.js';
import type { Invocation } from '../invocation.js';
import { print } from '../output.js';

export function trust(invocation: Invocation): void {
  const { paths } = invocation;
  const named = invocation.list('--config').map((file) => resolve(file));
  const layers = named.length > 0 ? named : configLayerPaths(process.env, paths.repository);
  const files = layers.filter((file) => existsSync(file) && isProjectLayer(paths, file));
  if (files.length === 0) {
    const cause = `there is no config file to trust inside ${paths.repository}`;
    throw new CrewError(cause, "The project's is .omp/crew.json. A file outside the repository needs no trust.");
  }
  for (const file of files) {
    const { guarded } = splitLayer(readLayer(file));
    const lines = Object.entries(guarded).map(([path, value]) => `  ${path} = ${JSON.stringify(value)}`);
    recordTrust(paths, file, guarded);
    print(lines.length > 0 ? `trusted in ${file}:\n${lines.join('\n')}` : `nothing in ${file} needs trust`);
  }
}

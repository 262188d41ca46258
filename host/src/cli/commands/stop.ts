import { existsSync, readdirSync } from 'node:fs';
import { stopHolder } from '../../daemon/stopping.js';
import type { Invocation } from '../invocation.js';
import { print, tell } from '../output.js';

export async function stop({ paths }: Invocation): Promise<number> {
  if (await stopHolder(paths)) {
    print('runtime stopped');
    return 0;
  }
  print('no runtime running for this repository');
  if (existsSync(paths.workers) && readdirSync(paths.workers).length > 0) {
    tell('Workers may have outlived their daemon. `crewd runs` adopts them, and `crewd stop` then stops them.');
  }
  return 1;
}

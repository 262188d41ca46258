import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

interface RootPackage {
  version: string;
  crew: { builtInPlugins: string[] };
}

// This file runs from host/bundle, or from host/dist/system under unit tests.
const here: string = dirname(fileURLToPath(import.meta.url));
const root: string = join(here, here.endsWith('bundle') ? '../..' : '../../..');
const rootPackage = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')) as RootPackage;

/** The `crewd` package that this code belongs to. */
export const INSTALLATION = {
  root,
  version: rootPackage.version,
  builtInPlugins: rootPackage.crew.builtInPlugins,
  crewd: [process.execPath, join(root, 'host/bin/crewd.js')],
  keeper: join(root, 'host/bundle/keeper.cjs'),
  dashboard: join(root, 'host/bundle/dashboard'),
  bridgeHelper: join(root, 'host/bundle/bridge-client.mjs'),
  hookRelay: join(root, 'host/bundle/hook-relay.cjs'),
} as const;

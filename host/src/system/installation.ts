import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findProgram } from './commands.js';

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
  /** The path of the running Node, or of the Node on PATH if an upgrade has deleted the running one. */
  get node(): string {
    return existsSync(process.execPath)
      ? process.execPath
      : (findProgram('node', process.env.PATH, '/') ?? process.execPath);
  },
  get crewd(): readonly [string, string] {
    return [this.node, join(root, 'host/bin/crewd.js')];
  },
  keeper: join(root, 'host/bundle/keeper.cjs'),
  dashboard: join(root, 'host/bundle/dashboard'),
  bridgeHelper: join(root, 'host/bundle/bridge-client.mjs'),
  hookRelay: join(root, 'host/bundle/hook-relay.cjs'),
} as const;

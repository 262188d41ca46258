// Ships in the bundle, where the stubs that `code-caches.ts` writes call it.
import { existsSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { Script } from 'node:vm';

export const bodyOf = (script: string): string => script.replace(/cjs$/, 'body.js');

/** V8 itself refuses a cache of another version, but might misread that of another platform. */
export const cacheOf = (script: string): string =>
  script.replace(/cjs$/, `${process.version}-${process.platform}-${process.arch}.cache`);

export function compile(script: string, cachedData?: Buffer): Script {
  const filename = bodyOf(script);
  return new Script(readFileSync(filename, 'utf8'), { filename, cachedData });
}

export function run(module: NodeJS.Module, require: NodeJS.Require): void {
  const { filename } = module;
  const cachedData = existsSync(cacheOf(filename)) ? readFileSync(cacheOf(filename)) : undefined;
  const body = compile(filename, cachedData).runInThisContext() as (...scope: unknown[]) => void;
  body(module.exports, require, module, filename, dirname(filename));
}

// Ships in the bundle, where the stubs that `code-caches.ts` writes call it.
import { existsSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { Script } from 'node:vm';
import { crc32 } from 'node:zlib';

export const bodyOf = (script: string): string => script.replace(/cjs$/, 'body.js');

/** V8 itself refuses a cache of another version, but might misread that of another platform. */
export const cacheOf = (script: string): string =>
  script.replace(/cjs$/, `${process.version}-${process.platform}-${process.arch}.cache`);

export const checksumOf = (body: Buffer, cache: Buffer): number => crc32(cache, crc32(body));

/** V8 would run a cache whose source has been edited, and crash on one that is damaged. */
export function compile(script: string, checksum?: number): Script {
  const filename = bodyOf(script);
  const body = readFileSync(filename);
  const cache = existsSync(cacheOf(script)) ? readFileSync(cacheOf(script)) : undefined;
  const cachedData = cache && checksumOf(body, cache) === checksum ? cache : undefined;
  return new Script(body.toString(), { filename, cachedData });
}

export function run(module: NodeJS.Module, require: NodeJS.Require, checksum: number): void {
  const { filename } = module;
  const body = compile(filename, checksum).runInThisContext() as (...scope: unknown[]) => void;
  body(module.exports, require, module, filename, dirname(filename));
}

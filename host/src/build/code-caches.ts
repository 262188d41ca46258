// Compiling is nearly half of a daemon's start, so the large scripts of the bundle are compiled here, once.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { bodyOf, cacheOf, checksumOf, compile } from './cached-script.js';

/** Below this the stub costs as much as it saves. */
const LARGE_BYTES = 90_000;
/** esbuild's note of a script's exports, which Node reads when a module imports it. */
const EXPORT_NAMES = /^0 && \(module\.exports = [^]*/m;

/** V8 would leave each function until its first call. A cache names the flags that it was written under. */
function compileWhole(script: string): Buffer {
  setFlagsFromString('--no-lazy');
  const compiled = compile(script);
  setFlagsFromString('--lazy');
  return compiled.createCachedData();
}

export function writeCodeCaches(directory: string): void {
  for (const script of readdirSync(directory).map((name) => join(directory, name))) {
    const text = script.endsWith('.cjs') ? readFileSync(script, 'utf8') : '';
    // Node cannot give a cached script its `import()`.
    if (text.length < LARGE_BYTES || /\bimport\(/.test(text)) continue;
    const body = Buffer.from(`(function (exports, require, module, __filename, __dirname) {${text}\n})`);
    writeFileSync(bodyOf(script), body);
    const cache = compileWhole(script);
    writeFileSync(cacheOf(script), cache);
    const stub = `require('./cached-script.cjs').run(module, require, ${checksumOf(body, cache)});`;
    writeFileSync(script, `${stub}\n${EXPORT_NAMES.exec(text)?.[0] ?? ''}`);
  }
}

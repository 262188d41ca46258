// Node's module loader costs a short command a third of its time, and esbuild splits only modules. So its chunks are
// made CommonJS afterwards.
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { transformSync } from 'esbuild';
import type { OutputFile, Plugin } from 'esbuild';

const STATIC_IMPORT = /^(?:import |} from |import .* from )"([^"]+)";$/gm;
const CHUNK_PATH = /"\.\/([\w-]+\.js)"/g;
const LAZY_SCRIPT = /\bimport\(("\.\/[\w-]+\.cjs"|"node:\w+")\)/g;
const MODULE_BANNER =
  "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);\n";

/** A script cannot await at its top level, so what follows the imports of this file goes into a function. */
export function withAsyncBody(filter: RegExp): Plugin {
  const wrap = (source: string): string =>
    source.replace(/^([^]*^import .*\n)([^]*)/m, '$1void (async () => {\n$2\n})();\n');
  return {
    name: 'async-body',
    setup: (bundler) => bundler.onLoad({ filter }, ({ path }) => ({ contents: wrap(readFileSync(path, 'utf8')) })),
  };
}

/** A chunk that needs `esmOnly` stays a module, since not every Node that Crew runs on can require one. */
export function writeAsCommonJs(chunks: OutputFile[], esmOnly: string): void {
  const texts = new Map(chunks.map(({ path, text }) => [basename(path), text]));
  const staysModule = (name: string): boolean =>
    [...texts.get(name)!.matchAll(STATIC_IMPORT)].some(
      ([, path]) => path === esmOnly || (path!.startsWith('./') && staysModule(basename(path!))),
    );
  const names = new Map(
    [...texts.keys()].map((name) => [name, name.replace(/js$/, staysModule(name) ? 'mjs' : 'cjs')]),
  );

  for (const { path, text } of chunks) {
    const name = names.get(basename(path))!;
    const linked = text.replace(CHUNK_PATH, (same, chunk: string) =>
      names.has(chunk) ? `"./${names.get(chunk)}"` : same,
    );
    const script = linked
      .replace(LAZY_SCRIPT, 'Promise.resolve(require($1))')
      .replaceAll('import.meta.url', 'require("node:url").pathToFileURL(__filename).href');
    const options = { format: 'cjs', platform: 'node', banner: '"use strict";' } as const;
    const code = name.endsWith('.mjs') ? MODULE_BANNER + linked : transformSync(script, options).code;
    writeFileSync(join(dirname(path), name), code);
  }
}

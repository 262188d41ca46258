// Bundles the compiled host, because loading its dependencies file by file would cost every command most of a second.
// It starts from tsc's output, which has the decorator metadata that esbuild cannot emit.
import { mkdirSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import type { BuildOptions, Plugin } from 'esbuild';
import { writeCodeCaches } from './code-caches.js';
import { withAsyncBody, writeAsCommonJs } from './commonjs-chunks.js';

const host: string = fileURLToPath(new URL('../..', import.meta.url));

const TSYRINGE_ENTRY = `${host}dist/build/tsyringe-entry.js`;
const reflectFirst: Plugin = {
  name: 'reflect-first',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^tsyringe$/ }, ({ importer }) =>
      importer === TSYRINGE_ENTRY ? undefined : { path: TSYRINGE_ENTRY },
    ),
};

rmSync(`${host}/bundle`, { recursive: true, force: true });
mkdirSync(`${host}/bundle`);
const shared: BuildOptions = {
  absWorkingDir: host,
  outdir: 'bundle',
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  // Node reads ASCII sources faster.
  charset: 'ascii',
  logLevel: 'warning',
};
const { outputFiles } = await build({
  ...shared,
  entryPoints: { crewd: 'dist/cli/main.js' },
  format: 'esm',
  splitting: true,
  plugins: [reflectFirst, withAsyncBody(/dist\/cli\/main\.js$/)],
  // The UMD build of jsonc-parser hides its requires from a bundler.
  alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
  external: ['better-sqlite3', '@crewd/conformance'],
  write: false,
});
writeAsCommonJs(outputFiles, '@crewd/conformance');
// One file with no native module, since it runs inside another program's runtime.
await build({ ...shared, entryPoints: ['../extension/dist/index.js'], outdir: '../extension/bundle', format: 'esm' });
await build({
  ...shared,
  entryPoints: ['dist/keeper/bridge-client.js'],
  format: 'esm',
  outExtension: { '.js': '.mjs' },
});
// These start for every worker or hook. As CommonJS they need no module loader, and load less of Node itself.
await build({
  ...shared,
  entryPoints: {
    keeper: 'dist/keeper/main.js',
    'hook-relay': 'dist/keeper/hook-relay.js',
    'cached-script': 'dist/build/cached-script.js',
  },
  format: 'cjs',
  outExtension: { '.js': '.cjs' },
  define: { 'import.meta.url': '__filename' },
});
writeCodeCaches(`${host}/bundle`);
await build({
  ...shared,
  entryPoints: ['dist/main.js', 'static/index.html', 'static/style.css', 'static/icon.svg'].map(
    (file) => `dashboard/${file}`,
  ),
  entryNames: '[name]',
  outdir: 'bundle/dashboard',
  platform: 'browser',
  target: 'es2022',
  format: 'esm',
  minify: true,
  loader: { '.html': 'copy', '.svg': 'copy' },
});

// Bundles the compiled host, because loading its dependencies file by file would cost every command most of a second.
// It starts from tsc's output, which has the decorator metadata that esbuild cannot emit.
import { mkdirSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import type { BuildOptions } from 'esbuild';

const host: string = fileURLToPath(new URL('../..', import.meta.url));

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
// Split, so that each command loads only its own code.
await build({
  ...shared,
  entryPoints: { crewd: 'dist/cli/main.js' },
  format: 'esm',
  splitting: true,
  outExtension: { '.js': '.mjs' },
  // Bundled CommonJS packages call `require` for Node's own modules.
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
  // The UMD build of jsonc-parser hides its requires from a bundler.
  alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
  external: ['@crewd/conformance'],
});

// Bundles the extension as one file with no native module, because it runs inside another program's runtime.
await build({ ...shared, entryPoints: ['../extension/dist/index.js'], outdir: '../extension/bundle', format: 'esm' });
// Bundles the ACP client with its SDK, because a plugin's package brings all that it needs.
await build({
  ...shared,
  entryPoints: { client: '../plugins/adapter-acp/dist/client/main.js' },
  outdir: '../plugins/adapter-acp/dist',
  format: 'esm',
  outExtension: { '.js': '.mjs' },
});
await build({
  ...shared,
  entryPoints: ['dist/keeper/bridge-client.js'],
  format: 'esm',
  outExtension: { '.js': '.mjs' },
});
// Bundles the keeper and the hook relay as CommonJS, because they start for every worker or hook. CommonJS needs no
// module loader, and loads less of Node itself.
await build({
  ...shared,
  entryPoints: {
    keeper: 'dist/keeper/main.js',
    'hook-relay': 'dist/keeper/hook-relay.js',
    // The daemon loads this inside a transaction, which cannot wait for an import.
    'price-table': 'dist/features/cost/price-table.js',
  },
  format: 'cjs',
  outExtension: { '.js': '.cjs' },
  define: { 'import.meta.url': '__fileUrl' },
  banner: { js: "'use strict'; const __fileUrl = require('node:url').pathToFileURL(__filename).href;" },
});
await build({
  ...shared,
  entryPoints: ['dist/main.js', 'dist/terminal.js', 'static/index.html', 'static/style.css', 'static/icon.svg'].map(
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

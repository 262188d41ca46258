// Bundles the compiled host, because loading its dependencies file by file would cost every command most of a second.
// It starts from tsc's output, which has the decorator metadata that esbuild cannot emit.
import { rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const host: string = fileURLToPath(new URL('../..', import.meta.url));

rmSync(`${host}/bundle`, { recursive: true, force: true });
await build({
  absWorkingDir: host,
  entryPoints: { crewd: 'dist/cli/main.js', keeper: 'dist/keeper/main.js', 'hook-relay': 'dist/keeper/hook-relay.js' },
  outdir: 'bundle',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  // Node reads ASCII sources faster, and the UMD build of jsonc-parser hides its requires from a bundler.
  charset: 'ascii',
  alias: { 'jsonc-parser': 'jsonc-parser/lib/esm/main.js' },
  external: ['better-sqlite3', '@crewd/conformance'],
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
  logLevel: 'warning',
});

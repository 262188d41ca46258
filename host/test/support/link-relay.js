// Stands between Crew and a shell, as a network would: `node link-relay.js DELAY_MS sh`. While the file `~/cut` is
// there, nothing passes. The first request that holds the text of `~/cut-after` is delivered, and then cuts the link.
// `~/rewrite.mjs` may change each answer of the daemon.
import { spawn } from 'node:child_process';
import { existsSync, readFileSync, rmSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const [delay, ...argv] = process.argv.slice(2);
const at = (name) => join(process.env.HOME, name);
const later = (work) => setTimeout(() => work(), Number(delay) / 2);

function dieIfCut() {
  if (!existsSync(at('cut'))) return;
  console.error('the cable is out');
  process.exit(255);
}
dieIfCut();
watch(process.env.HOME, dieIfCut);
const rewrite = existsSync(at('rewrite.mjs')) && (await import(at('rewrite.mjs'))).default;
const child = spawn(argv[0], argv.slice(1), { stdio: ['pipe', 'pipe', 'inherit'] });
child.stdin.on('error', () => undefined);
process.stdout.on('error', () => process.exit(255));
process.stdin.once('data', (script) => {
  const pass = (data) => later(() => process.stdout.write(data));
  const changed = (line) => (line.startsWith('{') ? JSON.stringify(rewrite(JSON.parse(line))) : line);
  if (rewrite && script.includes('--origin'))
    createInterface(child.stdout).on('line', (line) => pass(`${changed(line)}\n`));
  else child.stdout.on('data', pass);
});
process.stdin.on('data', (chunk) =>
  later(() => {
    const isLast = existsSync(at('cut-after')) && chunk.includes(readFileSync(at('cut-after')));
    child.stdin.write(chunk, () => {
      if (!isLast) return;
      rmSync(at('cut-after'));
      writeFileSync(at('cut'), '');
      dieIfCut();
    });
  }),
);
process.stdin.on('end', () => later(() => child.stdin.end()));
child.on('close', (status) => later(() => process.stdout.write('', () => process.exit(status ?? 255))));

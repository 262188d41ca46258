import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from '../support/sandbox.js';

const OPTIONS = { strict: true, module: 'nodenext', lib: ['es2023'], types: [], skipLibCheck: true };

/** Compiles sources, given by name, in a scratch directory. Gives the errors, and the declarations of `emitted`. */
export function compile(files, emitted) {
  const directory = mkdtempSync(join(tmpdir(), 'crew-types-'));
  try {
    const output = emitted ? { declaration: true, emitDeclarationOnly: true } : { noEmit: true };
    const tsconfig = JSON.stringify({ compilerOptions: { ...OPTIONS, ...output }, files: Object.keys(files) });
    for (const [name, text] of Object.entries({ ...files, 'tsconfig.json': tsconfig }))
      writeFileSync(join(directory, name), text);
    const tsc = join(ROOT, 'node_modules/.bin/tsc');
    const { status, stdout, stderr } = spawnSync(tsc, ['--pretty', 'false'], { cwd: directory, encoding: 'utf8' });
    if (status !== 0 && (emitted || !stdout)) throw new Error(`tsc failed:\n${stdout}${stderr}`);
    return {
      errors: stdout.split(/\n(?! )/).filter(Boolean),
      declarations: emitted && readFileSync(join(directory, emitted.replace(/mts$/, 'd.mts')), 'utf8'),
    };
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ERRORS } from '@crewd/protocol';
import { ALL_FEATURES } from '../../dist/daemon/features.js';
import { ROOT } from '../support/sandbox.js';

const SOURCE = join(ROOT, 'host/src');
/** A part imports only from those before it. The command line starts the daemon, so it comes last. */
const PARTS = ['system', 'keeper', 'core', 'features', 'daemon', 'cli'];
const FEATURES = ALL_FEATURES.slice(1).map(({ name }) => name);
const FILES = readdirSync(SOURCE, { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .map((file) => [file, readFileSync(join(SOURCE, file), 'utf8')]);

/** Why one file may not import another, if it may not. */
function objectionTo(importer, imported) {
  const [[part, folder], [otherPart, otherFolder, ...rest]] = [importer.split('/'), imported.split('/')];
  if (PARTS.indexOf(otherPart) > PARTS.indexOf(part)) return 'a later part';
  if (otherPart !== 'features' || (part === 'features' && folder === otherFolder)) return undefined;
  const entries = part === 'cli' ? ['index.js', 'commands.js'] : ['index.js'];
  if (!entries.includes(rest.join('/'))) return "a feature's inside";
  return part === 'features' && FEATURES.indexOf(otherFolder) > FEATURES.indexOf(folder)
    ? 'a later feature'
    : undefined;
}

describe("the host's layout", () => {
  it('has the parts, the folders of core and the features that the manual lists', () => {
    const manual = readFileSync(join(ROOT, 'docs/architecture.md'), 'utf8');
    const foldersIn = (part) =>
      readdirSync(join(SOURCE, part), { withFileTypes: true }).flatMap((entry) =>
        entry.isDirectory() ? entry.name : [],
      );
    assert.deepEqual(
      [new Set(readdirSync(SOURCE)), new Set(foldersIn('features'))],
      [new Set(PARTS), new Set(FEATURES)],
    );
    const unlisted = [...PARTS, ...foldersIn('core'), ...FEATURES].filter((name) => !manual.includes(`| \`${name}/\``));
    assert.deepEqual(unlisted, []);
  });

  it('has only imports that its rules allow', () => {
    const imports = FILES.flatMap(([file, text]) =>
      [...text.matchAll(/\b(?:from |import ?\(?)'(\.[^']+)'/g)].map(([, path]) => [file, join(dirname(file), path)]),
    );
    assert.ok(imports.length > FILES.length);
    assert.deepEqual(
      imports.filter(([file, imported]) => objectionTo(file, imported)),
      [],
    );
  });

  for (const [importer, imported, objection] of [
    ['core/runs/admission.ts', 'features/briefs/index.js', 'a later part'],
    ['system/clock.ts', 'core/jobs.js', 'a later part'],
    ['features/backup/restore.ts', 'daemon/composition.js', 'a later part'],
    ['features/briefs/context.ts', 'features/landing/verifier.js', "a feature's inside"],
    ['cli/main.ts', 'features/releases/forwarding.js', "a feature's inside"],
    ['features/landing/reports.ts', 'features/briefs/index.js', 'a later feature'],
  ]) {
    it(`would not let ${importer} import ${imported}`, () => assert.equal(objectionTo(importer, imported), objection));
  }

  it('runs SQL only in the storage code', () => {
    const users = FILES.filter(([, text]) => /\.(statement|prepare)[<(]/.test(text)).map(([file]) => file);
    const outside = users.filter((file) => !file.startsWith('core/journal/'));
    assert.deepEqual(new Set(outside), new Set(['core/sessions/usage-ledger.ts', 'features/backup/archive.ts']));
  });

  it('raises every code of the catalogue, and never a bare reason that the catalogue divides', () => {
    const client = ['client', 'connect'].map((name) =>
      readFileSync(join(ROOT, `protocol/src/client/${name}.ts`), 'utf8'),
    );
    const source = [...FILES.map(([, text]) => text), ...client].join('\n');
    assert.deepEqual(
      Object.keys(ERRORS).filter((code) => !source.includes(`'${code}'`)),
      [],
    );
    assert.doesNotMatch(source, /RpcError\(\s*'(invalid_params|limit_reached|internal_error)'/);
  });
});

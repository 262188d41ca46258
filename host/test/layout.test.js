import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from './support/sandbox.js';

const SOURCE = join(ROOT, 'host/src');
const [section] = /^## Inside the host$[^]*?^## /m.exec(readFileSync(join(ROOT, 'docs/architecture.md'), 'utf8'));
const FOLDERS = [...section.matchAll(/^\| `(\w+)\/`/gm)].map(([, folder]) => folder);

function importsAgainst(order) {
  const rankOf = (path) => order.indexOf(path.split('/')[0]);
  return readdirSync(SOURCE, { recursive: true })
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) =>
      [...readFileSync(join(SOURCE, file), 'utf8').matchAll(/\b(?:from |import ?\(?)'(\.[^']+)'/g)]
        .filter(([, path]) => rankOf(join(dirname(file), path)) > rankOf(file))
        .map(([, path]) => `${file} imports ${path}`),
    );
}

describe("the host's layout", () => {
  it('has the folders that the manual lists', () => {
    assert.deepEqual(new Set(readdirSync(SOURCE)), new Set(FOLDERS));
  });

  it('has imports that run one way', () => {
    assert.deepEqual(importsAgainst(FOLDERS), []);
    assert.notDeepEqual(importsAgainst(FOLDERS.toReversed()), []);
  });
});

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Writes a plugin with `crewd plugin new`, and gives the means to change it. */
export async function newPlugin(box, kind, name, ...flags) {
  const { status, stdout, stderr } = await box.crewd(['plugin', 'new', kind, name, ...flags], { cwd: box.root });
  assert.equal(status, 0, stderr);
  const directory = join(box.root, stdout.trim());
  const edit = (file, from, to) => {
    const text = readFileSync(join(directory, file), 'utf8');
    assert.ok(text.includes(from), `${file} has no ${from}`);
    writeFileSync(join(directory, file), text.replace(from, to));
  };
  return { directory, edit };
}

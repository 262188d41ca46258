// `npm run measure:redaction -- [--list]`: how much the built-in rules hide, and how much they change that they should not.
import { readdirSync, readFileSync, realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findSecrets } from '../../dist/core/journal/secrets/find-secrets.js';
import { Redactor } from '../../dist/core/journal/redactor.js';
import { isHidden } from './is-hidden.js';
import { HARMLESS, SECRETS } from './secret-set.js';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
/** Code and documents that nobody in this project wrote. */
const OUTSIDE = ['node_modules', 'fixtures/vendors/node_modules'];
const TEXT_FILE = /\.(?:[cm]?[jt]sx?|json|md|txt|ya?ml|toml|ini|html|css|py|sh|c|cc|cpp|h|hpp|rs|go|gyp)$/;
const list = (line) => process.argv.includes('--list') && console.log(line);

/** Follows no link, which leaves out the project's own packages. It also leaves out caches, which vary. */
function* filesIn(directory) {
  for (const entry of readdirSync(directory, { withFileTypes: true })) {
    const path = join(directory, entry.name);
    if (entry.isDirectory() && !entry.name.startsWith('.')) yield* filesIn(path);
    else if (entry.isFile() && TEXT_FILE.test(entry.name)) yield path;
  }
}

const redactor = new Redactor();
const missed = SECRETS.filter(({ secret, text }) => !isHidden(redactor.text(text), secret, text));
for (const { text } of missed) list(`missed: ${JSON.stringify(redactor.text(text))}`);
console.log(`Secrets hidden: ${SECRETS.length - missed.length} of ${SECRETS.length}`);
const changed = HARMLESS.filter((text) => redactor.text(text) !== text);
for (const text of changed) list(`changed: ${JSON.stringify(text)} to ${JSON.stringify(redactor.text(text))}`);
console.log(`Harmless look-alikes changed: ${changed.length} of ${HARMLESS.length}`);

const total = { files: 0, lines: 0, characters: 0, changed: 0, ms: 0 };
const byRule = {};
for (const file of OUTSIDE.flatMap((directory) => [...filesIn(realpathSync(join(ROOT, directory)))])) {
  const text = readFileSync(file, 'utf8');
  const startedAt = performance.now();
  const spans = findSecrets(text);
  total.ms += performance.now() - startedAt;
  const lineStarts = new Set();
  for (const { start, end, name } of spans) {
    const before = lineStarts.size;
    lineStarts.add(text.lastIndexOf('\n', start));
    for (const { index } of text.slice(start, end).matchAll(/\n/g)) lineStarts.add(start + index);
    byRule[name] = (byRule[name] ?? 0) + lineStarts.size - before;
    const context = `${text.slice(Math.max(start - 40, 0), start)}«${text.slice(start, end).slice(0, 60)}»`;
    list(`${relative(ROOT, file).replace(/.*node_modules\//, '')}: ${name}: ${JSON.stringify(context)}`);
  }
  total.files++;
  total.characters += text.length;
  total.changed += lineStarts.size;
  for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', at + 1)) total.lines++;
}
const rate = ((total.changed / total.lines) * 100_000).toFixed(2);
console.log(`Outside lines changed: ${total.changed} of ${total.lines} in ${total.files} files, or ${rate} in 100,000`);
console.log('By rule:', byRule);
console.log(`Speed: ${Math.round(total.characters / total.ms / 1000)} million characters a second`);

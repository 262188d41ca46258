// @ts-check
// Links an installed Crew into node_modules, for its types and its command. Crew is in no registry, and npm removes
// such a link, so this runs after each install and before each test.
import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const remembered = existsSync('.crewd-path') ? [readFileSync('.crewd-path', 'utf8').trim()] : [];
const onPath = (process.env.PATH ?? '').split(delimiter).map((directory) => join(directory, 'crewd'));
const program = [...remembered, ...onPath].find((path) => existsSync(path));

if (program === undefined) {
  console.error('crewd was not found. Install Crew so that it is on your PATH, and run `npm install` again.');
  // An install or a pack must still succeed.
  process.exit(process.env.npm_lifecycle_event === 'prepare' ? 0 : 1);
}
const links = {
  'node_modules/crewd': join(realpathSync(program), '../../..'),
  'node_modules/.bin/crewd': realpathSync(program),
};
mkdirSync('node_modules/.bin', { recursive: true });
for (const [path, target] of Object.entries(links)) {
  rmSync(path, { force: true });
  symlinkSync(target, path);
}

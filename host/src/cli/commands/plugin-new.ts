import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CrewError } from '@crewd/protocol';
import { namesOf } from '../../plugins/catalog.js';
import { INSTALLATION } from '../../system/installation.js';
import type { Invocation } from '../invocation.js';
import { readLocalPlugins } from '../local-plugins.js';
import { print, tell } from '../output.js';

export function create(invocation: Invocation): void {
  const [kind, name] = invocation.args as [string, string];
  if (kind !== 'adapter' && kind !== 'display')
    throw invocation.misuse(`the kind must be adapter or display, not "${kind}"`);
  if (!/^[a-z][a-z0-9-]{0,63}$/.test(name) || name === 'all' || name === 'auto') {
    throw invocation.misuse(
      'the name must be up to 64 lower-case letters, digits and hyphens, from a letter, and not all or auto',
    );
  }
  const rival = readLocalPlugins(invocation.paths).catalog.plugins.find(
    ({ manifest }) => manifest.kind === kind && namesOf(manifest).includes(name),
  );
  if (rival) throw new CrewError(`the name ${name} is taken by ${rival.packageName}`, 'Choose another.');
  const directory = `crew-${kind}-${name}`;
  if (existsSync(directory))
    throw new CrewError(`${directory} already exists`, 'Move it away, or choose another name.');

  cpSync(join(INSTALLATION.root, 'host/templates', kind), directory, { recursive: true });
  for (const file of ['package.json', 'README.md'].map((base) => join(directory, base))) {
    writeFileSync(file, readFileSync(file, 'utf8').replace(/(?<=crew-\w+-|"name": "|crewd run |--display )toy/g, name));
  }
  writeFileSync(join(directory, '.gitignore'), 'node_modules/\nreport.json\n*.tgz\n');
  // A link, not a dependency: the package then needs no install, and checks itself against this very Crew.
  mkdirSync(join(directory, 'node_modules/.bin'), { recursive: true });
  symlinkSync(INSTALLATION.root, join(directory, 'node_modules/crewd'));
  symlinkSync('../crewd/host/bin/crewd.js', join(directory, 'node_modules/.bin/crewd'));
  print(directory);
  tell(`Next: cd ${directory} && npm test`, 'dim');
}

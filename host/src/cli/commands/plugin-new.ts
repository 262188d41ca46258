import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CrewError } from '@crewd/protocol';
import type { Invocation } from '../../core/commands/invocation.js';
import { readLocalPlugins } from '../../core/commands/local-plugins.js';
import { print, tell } from '../../core/commands/output.js';
import { namesOf } from '../../core/plugins/catalog.js';
import { INSTALLATION } from '../../system/installation.js';

export function create(invocation: Invocation): void {
  const [kind, name] = invocation.args as [string, string];
  if (!['adapter', 'display', 'machine'].includes(kind))
    throw invocation.misuse(`the kind must be adapter, display or machine, not "${kind}"`);
  if (!/^[a-z][a-z0-9-]{0,63}$/.test(name) || name === 'all' || name === 'auto') {
    throw invocation.misuse(
      'the name must be up to 64 lower-case letters, digits and hyphens, from a letter, and not all or auto',
    );
  }
  if (invocation.has('--bridge') && kind !== 'adapter') throw invocation.misuse('--bridge is for an adapter');
  const existing = readLocalPlugins(invocation.paths).catalog.plugins.find(
    ({ manifest }) => manifest.kind === kind && namesOf(manifest).includes(name),
  );
  if (existing) throw new CrewError(`the name ${name} is taken by ${existing.packageName}`, 'Choose another.');
  const directory = `crew-${kind}-${name}`;
  if (existsSync(directory))
    throw new CrewError(`${directory} already exists`, 'Move it away, or choose another name.');

  for (const layer of ['shared', kind, ...(invocation.has('--bridge') ? ['adapter-bridge'] : [])])
    cpSync(join(INSTALLATION.root, 'host/templates', layer), directory, { recursive: true });
  for (const file of ['package.json', 'README.md', 'index.js'].map((base) => join(directory, base))) {
    writeFileSync(
      file,
      readFileSync(file, 'utf8').replace(/(?<=crew-\w+-|"name": "|crewd run |--display )toy|toy(?=:)/g, name),
    );
  }
  // npm leaves a file of this name out of a package, so the template cannot have it.
  writeFileSync(join(directory, '.gitignore'), '.crewd-path\nnode_modules/\nreport.json\n*.tgz\n');
  writeFileSync(join(directory, '.crewd-path'), INSTALLATION.crewd[1]);
  execFileSync(INSTALLATION.node, ['scripts/link-crewd.js'], { cwd: directory });
  print(directory);
  tell(`Next: cd ${directory} && npm test`, 'dim');
}

import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';

/** Every file under a directory with its kind and exact bytes, leaving out git's own. */
export function filesIn(root, prefix = '') {
  return Object.assign(
    {},
    ...readdirSync(join(root, prefix)).map((name) => {
      const [path, file] = [join(prefix, name), join(root, prefix, name)];
      const stats = lstatSync(file);
      if (name === '.git') return {};
      if (stats.isDirectory()) return filesIn(root, path);
      if (stats.isSymbolicLink()) return { [path]: `link ${readlinkSync(file)}` };
      return { [path]: `${stats.mode & 0o100 ? 'program' : 'file'} ${readFileSync(file, 'latin1')}` };
    }),
  );
}

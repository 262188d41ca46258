// Takes this machine's paths out of what is stored.
import assert from 'node:assert/strict';
import { mkdirSync, readFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { ArchiveWriter, JOURNAL_ENTRY, unpack } from '../../dist/features/backup/archive.js';
import { ROOT } from '../support/sandbox.js';
import { NOWHERE, SANDBOX, withJournal } from './stored.js';

export class Scrubber {
  constructor(box) {
    this.scratch = join(box.root, 'unpacked');
    this.replacements = [
      [box.root, SANDBOX],
      [ROOT, `${NOWHERE}/crew/`],
      [process.execPath, `${NOWHERE}/node`],
      ['/usr/bin/', `${NOWHERE}/bin/`],
      // One vendor names a folder after the workspace's path.
      [box.root.replaceAll(/\W/g, '-'), '-sandbox'],
      // Sockets whose paths would be too long lie outside the sandbox.
      [new RegExp(`(?<![\\w/])(${tmpdir()}|/tmp|/run/user)/`, 'g'), `${NOWHERE}/short/`],
    ];
    const keys = Object.entries(box.env).filter(([name]) => /KEY|TOKEN/.test(name));
    this.forbidden = [basename(box.root), ROOT.slice(0, -1), `"${homedir()}/`, ...keys.map(([, value]) => value)];
  }

  text(text) {
    return this.checked(this.replacements.reduce((result, [from, to]) => result.replaceAll(from, to), text));
  }

  checked(content) {
    for (const word of this.forbidden) assert.ok(!content.includes(word), `${word} would be stored`);
    return content;
  }

  /** In place. The vacuum drops the pages that held the old text. */
  journal(file) {
    withJournal(file, (database, tables) => {
      database.function('scrub', (value) => (value === null ? null : this.text(value)));
      for (const table of tables) {
        for (const { name, type } of database.pragma(`table_info(${table})`))
          if (type === 'TEXT') database.exec(`UPDATE ${table} SET ${name} = scrub(${name})`);
      }
      database.exec('VACUUM');
    });
    return this.checked(readFileSync(file));
  }

  /** Packs a backup again, with the writer that `crewd backup` uses. */
  backup(from) {
    const [names, to] = [[], `${from}.scrubbed`];
    const manifest = unpack(from, (name) => {
      names.push(name);
      mkdirSync(dirname(join(this.scratch, name)), { recursive: true });
      return join(this.scratch, name);
    });
    this.journal(join(this.scratch, JOURNAL_ENTRY));
    const archive = new ArchiveWriter(to);
    for (const name of names) {
      this.checked(readFileSync(join(this.scratch, name)));
      archive.add(name, join(this.scratch, name));
    }
    archive.finish(JSON.parse(this.text(JSON.stringify(manifest))));
    archive.close();
    return this.checked(readFileSync(to));
  }
}

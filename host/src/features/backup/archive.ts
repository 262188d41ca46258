// A backup is an SQLite file that holds other files in pieces, and a manifest with the hash of each.
import { createHash } from 'node:crypto';
import { closeSync, fsyncSync, openSync, readSync, writeFileSync } from 'node:fs';
import type { Project } from '@crewd/protocol';
import { sha256Of } from '../../system/hashes.js';
import { openSqlite } from '../../system/native-modules.js';
import type Sqlite from 'better-sqlite3';

/** "CRBK". */
const APPLICATION_ID = 0x43_52_42_4b;
const FORMAT = 1;
const PIECE_BYTES = 4 * 1024 * 1024;

export const JOURNAL_ENTRY = 'runtime.db';
const ENTRY_NAME = /^(runtime\.db|(artifacts|briefs)\/[0-9a-f]{64})$/;

export interface Manifest {
  createdAt: string;
  crewdVersion: string;
  repository: string;
  /** The repository's state directory. */
  directory: string;
  projects: Project[];
  /** The SHA-256 of each file, by its path from the repository's state directory. */
  files: Record<string, string>;
}

export class ArchiveWriter {
  private readonly sqlite: Sqlite.Database;
  private readonly files: Manifest['files'] = {};

  constructor(file: string) {
    closeSync(openSync(file, 'wx', 0o600));
    this.sqlite = openSqlite(file);
    this.sqlite.exec(`
      PRAGMA application_id = ${APPLICATION_ID};
      PRAGMA user_version = ${FORMAT};
      BEGIN;
      CREATE TABLE manifest (json TEXT NOT NULL, sha256 TEXT NOT NULL);
      CREATE TABLE pieces (position INTEGER PRIMARY KEY, name TEXT NOT NULL, bytes BLOB NOT NULL);
      CREATE INDEX pieces_by_name ON pieces (name);`);
  }

  /** Adds a file to the archive, and gives the hash of what was read. */
  add(name: string, path: string): string {
    const [fd, hash, buffer] = [openSync(path, 'r'), createHash('sha256'), Buffer.allocUnsafe(PIECE_BYTES)];
    const insert = this.sqlite.prepare('INSERT INTO pieces (name, bytes) VALUES (?, ?)');
    try {
      for (let length; (length = readSync(fd, buffer)) > 0;) {
        hash.update(buffer.subarray(0, length));
        insert.run(name, buffer.subarray(0, length));
      }
    } finally {
      closeSync(fd);
    }
    return (this.files[name] = hash.digest('hex'));
  }

  finish(manifest: Omit<Manifest, 'files'>): void {
    const json = JSON.stringify({ ...manifest, files: this.files });
    this.sqlite.prepare('INSERT INTO manifest VALUES (?, ?)').run(json, sha256Of(json));
    this.sqlite.exec('COMMIT');
  }

  close(): void {
    this.sqlite.close();
  }
}

function readManifest(sqlite: Sqlite.Database): Manifest {
  if (sqlite.pragma('application_id', { simple: true }) !== APPLICATION_ID) throw new Error('it is no backup of Crew');
  if ((sqlite.pragma('user_version', { simple: true }) as number) > FORMAT) throw new Error('a newer crewd wrote it');
  const row = sqlite.prepare<[], { json: string; sha256: string }>('SELECT json, sha256 FROM manifest').get();
  if (!row || sha256Of(row.json) !== row.sha256) throw new Error('its manifest is damaged');
  const manifest = JSON.parse(row.json) as Manifest;
  const names = Object.keys(manifest.files);
  if (!names.includes(JOURNAL_ENTRY) || !names.every((name) => ENTRY_NAME.test(name)))
    throw new Error('it lists the wrong files');
  return manifest;
}

/** Writes each file where `pathOf` says, and throws at the first whose content is not what was backed up. */
export function unpack(file: string, pathOf: (name: string) => string): Manifest {
  const sqlite = openSqlite(file, { readonly: true, fileMustExist: true });
  try {
    const manifest = readManifest(sqlite);
    const pieces = sqlite
      .prepare<[string], Buffer>('SELECT bytes FROM pieces WHERE name = ? ORDER BY position')
      .pluck();
    for (const [name, sha256] of Object.entries(manifest.files)) {
      const [fd, hash] = [openSync(pathOf(name), 'wx', 0o600), createHash('sha256')];
      try {
        for (const piece of pieces.iterate(name)) {
          hash.update(piece);
          writeFileSync(fd, piece);
        }
        fsyncSync(fd);
      } finally {
        closeSync(fd);
      }
      if (hash.digest('hex') !== sha256) throw new Error(`its ${name} is damaged`);
    }
    return manifest;
  } finally {
    sqlite.close();
  }
}

import { readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, systemCodeOf } from '@crewd/protocol';
import { parse as parseJsonc } from 'jsonc-parser';
import type { ParseError } from 'jsonc-parser';
import { parse as parseToml, TomlError } from 'smol-toml';
import { isInside } from '../../system/private-files.js';
import { decodeText } from '../../system/text.js';

/** The largest file that is read. Hand-written ones are far smaller, and lock files are never read. */
const MAX_FILE_BYTES = 1024 * 1024;

export type Table = Record<string, unknown>;

/** A command and the file that suggests it. Both are made of Crew's own words, never of text from the project. */
export interface Candidate {
  command: string;
  file: string;
  /** For a prepare step, the paths that it writes and that must stay out of patches. */
  exclude?: string[];
  /** For a check, the one prepare step that it works with. */
  needs?: Candidate;
}

/** What one tool offers, best first. */
export interface Candidates {
  checks?: Candidate[];
  steps?: Candidate[];
}

/** Gives a parsed value if it is an object, and an empty object otherwise. */
export function tableOf(value: unknown): Table {
  return typeof value === 'object' && value !== null && !Array.isArray(value) ? (value as Table) : {};
}

function parseJsonTable(text: string): Table {
  const errors: ParseError[] = [];
  const value: unknown = parseJsonc(text, errors, { allowTrailingComma: true });
  if (errors[0]) throw new Error(`line ${text.slice(0, errors[0].offset).split('\n').length} is not valid JSON`);
  if (tableOf(value) !== value) throw new Error('it is not a JSON object');
  return tableOf(value);
}

function parseTomlTable(text: string): Table {
  try {
    return parseToml(text, { integersAsBigInt: 'asNeeded' });
  } catch (error) {
    // Replaces the parser's message, which quotes the file.
    throw error instanceof TomlError ? new Error(`line ${error.line} is not valid TOML`) : error;
  }
}

/** Reads a repository's own files. A file that cannot be used counts as absent, and adds a warning. */
export class ProjectFiles {
  readonly warnings: Set<string> = new Set();
  /** The names at the top of the repository. Looking here tells `Makefile` from `makefile` on any file system. */
  readonly names: string[];

  /** `repository` must be a real path. */
  constructor(readonly repository: string) {
    this.names = this.attempt('the repository', () => readdirSync(repository)) ?? [];
  }

  skip(file: string, reason: string): void {
    this.warnings.add(`skipped ${file}: ${reason}`);
  }

  has(file: string): boolean {
    return this.locate(file) !== undefined;
  }

  /** The file's text, with every line ending as a newline. */
  text(file: string): string | undefined {
    const path = this.locate(file);
    if (path === undefined) return undefined;
    return this.attempt(file, () => {
      if (statSync(path).size > MAX_FILE_BYTES) throw new Error(`it is over the limit of ${MAX_FILE_BYTES} bytes`);
      return decodeText(readFileSync(path)).replace(/\r\n?/g, '\n');
    });
  }

  /** The content of a JSON or TOML file. */
  table(file: string): Table | undefined {
    const [text, parse] = [this.text(file), file.endsWith('.json') ? parseJsonTable : parseTomlTable];
    return text === undefined ? undefined : this.attempt(file, () => parse(text));
  }

  /** The real path of a regular file inside the repository. Reading anything else, such as a FIFO, could block. */
  private locate(file: string): string | undefined {
    if (!this.names.includes(file.split('/')[0]!)) return undefined;
    return this.attempt(file, () => {
      const path = realpathSync.native(join(this.repository, file));
      if (!isInside(this.repository, path)) throw new Error('a symlink leads out of the repository');
      if (!statSync(path).isFile()) throw new Error('it is not a regular file');
      return path;
    });
  }

  private attempt<Value>(file: string, read: () => Value): Value | undefined {
    try {
      return read();
    } catch (error) {
      const code = systemCodeOf(error);
      if (code !== 'ENOENT' && code !== 'ENOTDIR') this.skip(file, messageOf(error));
      return undefined;
    }
  }
}

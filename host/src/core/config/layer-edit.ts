import {
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { applyEdits, modify } from 'jsonc-parser';
import { decodeText, encodeLike } from '../../system/text.js';

/** Sets one value in a valid `crew.json`, or in a new one. The rest of the file keeps its text and its encoding. */
export function setInLayer(path: string, keys: string[], value: unknown): void {
  const isNew = !existsSync(path);
  const file = isNew ? path : realpathSync(path);
  const bytes = isNew ? Buffer.alloc(0) : readFileSync(file);
  const text = decodeText(bytes).trim() === '' ? '{}\n' : decodeText(bytes);
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  const formattingOptions = {
    insertSpaces: !indent.includes('\t'),
    tabSize: indent.length,
    eol: text.includes('\r\n') ? '\r\n' : '\n',
  };
  const edited = applyEdits(text, modify(text, keys, value, { formattingOptions }));
  mkdirSync(dirname(file), { recursive: true });
  // Removes the temporary name first, because a repository may ship a symlink by that name.
  rmSync(`${file}.new`, { force: true });
  writeFileSync(`${file}.new`, encodeLike(bytes, edited), {
    flag: 'wx',
    mode: isNew ? undefined : statSync(file).mode,
  });
  renameSync(`${file}.new`, file);
}

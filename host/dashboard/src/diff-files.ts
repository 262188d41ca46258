// A patch as files and numbered lines, and comments on those lines as a message.
import type { Result } from '@crewd/protocol';
import { withoutMentions } from '@crewd/protocol/board';
import { parsePatch } from 'diff';
import type { StructuredPatch, StructuredPatchHunk } from 'diff';

const QUOTED_CHARS = 200;

export interface DiffLine {
  kind: 'added' | 'removed' | 'same' | 'note';
  text: string;
  old?: number;
  new?: number;
}

export interface DiffFile {
  path: string;
  /** What has happened to it beside its lines, such as `renamed from a.txt`. */
  remark: string;
  hunks: DiffLine[][];
  added: number;
  removed: number;
}

export interface LineComment {
  path: string;
  line: DiffLine;
  text: string;
}

function linesOf({ oldStart, newStart, lines }: StructuredPatchHunk): DiffLine[] {
  let [old, next] = [oldStart, newStart];
  return lines.map((line) => {
    const text = line.slice(1).replace(/\r$/, '');
    if (line[0] === '+') return { kind: 'added', text, new: next++ };
    if (line[0] === '-') return { kind: 'removed', text, old: old++ };
    return line[0] === '\\' ? { kind: 'note', text: text.trim() } : { kind: 'same', text, old: old++, new: next++ };
  });
}

function fileOf(file: StructuredPatch): DiffFile {
  const { oldFileName = '', newFileName = '', isCreate, isDelete, isRename, isBinary, oldMode, newMode } = file;
  const [before, after] = [oldFileName, newFileName].map((name) => name.replace(/^[ab]\//, ''));
  const hunks = file.hunks.map(linesOf);
  const count = (kind: DiffLine['kind']): number => hunks.flat().filter((line) => line.kind === kind).length;
  const remarks = [
    isCreate && 'new',
    isDelete && 'deleted',
    isRename && `renamed from ${before}`,
    oldMode && newMode && `mode ${oldMode} to ${newMode}`,
    newMode === '120000' && 'a symbolic link',
    isBinary && 'binary or large, so not shown',
  ];
  return {
    path: (isDelete ? before : after)!,
    remark: remarks.filter(Boolean).join(', '),
    hunks,
    added: count('added'),
    removed: count('removed'),
  };
}

export function filesOf(patch: string, cutFiles: Result<'run/preview'>['cutFiles'] = []): DiffFile[] {
  return parsePatch(patch)
    .filter(({ isGit }) => isGit)
    .map(fileOf)
    .map((file, index) => {
      const { added, removed } = cutFiles.find((each) => each.index === index) ?? file;
      const isCut = added + removed > file.added + file.removed;
      return { ...file, added, removed, remark: [file.remark, isCut && 'not shown whole'].filter(Boolean).join(', ') };
    });
}

export function placeOf(path: string, line: DiffLine): string {
  return line.new === undefined ? `${path}, removed line ${line.old}` : `${path}, line ${line.new}`;
}

/** Each comment quotes its line, since the file may have changed. What is quoted is the worker's text, not the person's. */
export function messageOf(comments: LineComment[]): string {
  const parts = comments.map(
    ({ path, line, text }) =>
      `${withoutMentions(`${placeOf(path, line)}:\n> ${line.text.trim().slice(0, QUOTED_CHARS)}`)}\n${text.trim()}`,
  );
  return ['I have read your changes. Please see to these comments.', ...parts].join('\n\n');
}

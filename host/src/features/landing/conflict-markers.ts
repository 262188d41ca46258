// Finds conflict markers, and writes them where git leaves none.
import { attributesOf, pathsWith } from '../../core/workspaces/attributes.js';
import { joinPaths, listedPath, shownPath } from '../../core/workspaces/git.js';
import type { Git } from '../../core/workspaces/git.js';
import { withPrivateIndex } from '../../core/workspaces/private-index.js';
import { entriesIn } from '../../core/workspaces/tree-merge.js';
import type { TreeChange } from '../../core/workspaces/tree-merge.js';

const MARKER_CHARS = 7;

async function markerSizesOf(workspace: Git, paths: string[]): Promise<number[]> {
  const sizes = await attributesOf(workspace, paths, ['conflict-marker-size']);
  return sizes.map(({ value }) => Number.parseInt(value) || MARKER_CHARS);
}

/**
 * The files to which a change adds conflict markers. A file that holds such lines on purpose is exempt if it has another
 * `conflict-marker-size`, as it is for git. `workspace` gives the attributes.
 */
export async function findMarkers(workspace: Git, { from, to }: TreeChange): Promise<string[]> {
  const args = ['diff-tree', '-r', '-z', '--name-only', '-M', '--diff-filter=d', '-G^(<{7,}|>{7,}) ', from, to];
  const suspects = await workspace.paths(...args);
  if (suspects.length === 0) return [];
  const sizes = await markerSizesOf(workspace, suspects);
  const marked: string[] = [];
  for (const [index, path] of suspects.entries()) {
    const size = sizes[index]!;
    const marker = new RegExp(`^(<{${size}}|>{${size}}) `, 'gm');
    const countIn = async (tree: string): Promise<number> => {
      const { stdout } = await workspace.attempt(['cat-file', '--batch', '-z'], joinPaths([`${tree}:${path}`]));
      return stdout.toString('latin1').match(marker)?.length ?? 0;
    };
    if ((await countIn(to)) > (await countIn(from))) marked.push(shownPath(path));
  }
  return marked;
}

/**
 * Puts markers around each text file that one side changed and the other deleted. git leaves such a file as it is, so it
 * could land with nobody having chosen. Gives the new tree, and the conflicts that still have no markers.
 */
export async function markConflicts(
  workspace: Git,
  scratch: string,
  { onto, work, tree, conflicts }: { onto: string; work: string; tree: string; conflicts: string[] },
): Promise<{ tree: string; unmarked: string[] }> {
  const marked = new Set(await findMarkers(workspace, { from: onto, to: tree }));
  // Markers in a filter's output, such as an LFS pointer, say nothing of the file.
  const filtered = (await pathsWith(workspace, conflicts.map(listedPath), ['filter'])).map(shownPath);
  if (filtered.length > 0) return { tree, unmarked: filtered };
  const unmarked = new Set(conflicts.filter((path) => !marked.has(path)));
  if (unmarked.size === 0) return { tree, unmarked: [] };
  const entries: string[] = [];
  for (const { path, status, ...sides } of await entriesIn(workspace, { from: onto, to: work })) {
    const [mode, id] = status === 'A' ? [sides.mode, sides.id] : [sides.oldMode, sides.oldId];
    if (!unmarked.has(shownPath(path)) || !'AD'.includes(status) || !mode.startsWith('100')) continue;
    // A file that was moved, or that meets a directory, is not there as one side has it.
    const isThere = (await workspace.ask('rev-parse', '--quiet', '--verify', `${tree}:${shownPath(path)}`)) === id;
    const text = isThere ? (await workspace.bytes(['cat-file', 'blob', id])).toString('latin1') : '\0';
    if (text.includes('\0')) continue;
    const [size] = await markerSizesOf(workspace, [path]);
    const [open, middle, close] = ['<', '=', '>'].map((sign) => sign.repeat(size!));
    const lines = text.replace(/\n?$/, '\n');
    const marks =
      status === 'A'
        ? `${open} deleted on the branch\n${middle}\n${lines}${close} yours\n`
        : `${open} the branch\n${lines}${middle}\n${close} deleted by you\n`;
    const blob = await workspace.bytes(['hash-object', '-w', '--stdin'], Buffer.from(marks, 'latin1'));
    entries.push(`${mode} ${blob.toString().trim()}\t${path}`);
    unmarked.delete(shownPath(path));
  }
  return withPrivateIndex(workspace, scratch, async (indexed) => {
    await indexed.text('read-tree', tree);
    await indexed.bytes(['update-index', '-z', '--index-info'], joinPaths(entries));
    return { tree: await indexed.text('write-tree'), unmarked: [...unmarked] };
  });
}

import { lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import type { BridgeSettings } from '../messages.js';

type Input = Record<string, unknown>;

/** Tools that change nothing outside omp. A subagent's own calls are judged one by one, so `task` is among them. */
const HARMLESS_TOOLS = new Set(
  'read grep glob ast_grep web_search todo think task yield checkpoint rewind recall reflect'.split(' '),
);
const HARMLESS_HUB_OPS = new Set('wait inbox list jobs ps logs describe'.split(' '));
const HARMLESS_LSP_ACTIONS = new Set(
  'diagnostics definition type_definition implementation references hover symbols status capabilities'.split(' '),
);
/** A file in one of these can make git or omp run code. */
const GUARDED_DIRECTORIES = new Set(['.git', '.omp']);
/** Edit formats can move a file, and the target is not among the paths that omp reports. */
const MOVES_A_FILE = /(^|\\n|")(MV |\*\*\* Move to:)|"rename":/;

function isHarmless(tool: string, input: Input): boolean {
  // Even a read runs a shell when its path is remote.
  if (/ssh:\/\//i.test(JSON.stringify([input.path, input.paths]))) return false;
  if (tool === 'hub') return HARMLESS_HUB_OPS.has(String(input.op));
  return tool === 'lsp' ? HARMLESS_LSP_ACTIONS.has(String(input.action)) : HARMLESS_TOOLS.has(tool);
}

/** Throws on a symlink that leads nowhere, since a write would create its target. */
function realPathOf(path: string): string {
  if (lstatSync(path, { throwIfNoEntry: false })) return realpathSync(path);
  return join(realPathOf(dirname(path)), basename(path));
}

function isWorkspaceFile(path: unknown, workspace: string): boolean {
  // omp gives these a meaning of their own: a home directory, a wrapper, a URL or a selector.
  if (typeof path !== 'string' || /^[\s~@["']|:/.test(path)) return false;
  try {
    const steps = relative(realpathSync(workspace), realPathOf(resolve(workspace, path))).split(sep);
    return steps[0] !== '..' && !steps.some((step) => GUARDED_DIRECTORIES.has(step.toLowerCase()));
  } catch {
    return false;
  }
}

function editsOnlyWorkspace(tool: string, input: Input, workspace: string): boolean {
  if (tool !== 'write' && (tool !== 'edit' || MOVES_A_FILE.test(JSON.stringify(input)))) return false;
  const paths = [input.path ?? [], input.paths ?? []].flat();
  return paths.length > 0 && paths.every((path) => isWorkspaceFile(path, workspace));
}

/** omp's own modes cannot be answered from outside, so the bridge applies Crew's. What it does not know is not allowed. */
export function judge(
  mode: BridgeSettings['permissionMode'],
  workspace: string,
  tool: string,
  input: Input,
): 'allow' | 'ask' | 'refuse' {
  if (mode === 'max' || isHarmless(tool, input)) return 'allow';
  if (mode === 'readonly') return 'refuse';
  return editsOnlyWorkspace(tool, input, workspace) ? 'allow' : 'ask';
}

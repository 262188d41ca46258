import { existsSync, lstatSync, realpathSync } from 'node:fs';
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
/** The lines of an edit's text that name a file: `[path#TAG]`, or a patch's `*** Update File: path`. */
const NAMES_A_FILE = /^(?:\[(.+)#\w+\]|\*\*\* (?:Update|Delete) File: (.+))$/;
/** The lines that only say what to do inside that file. A move is not among them. */
const STAYS_IN_ITS_FILE = /^(?:[+-].*|@@.*|\*\*\* (?:Begin Patch|End Patch|End of File)|(?:PUT|CUT|REM)\b[^[/]*|)$/;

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

/** Every file that an edit could touch, or undefined if any of its text is not understood. omp's own list has gaps. */
function targetsOfEdit({ path = [], paths = [], input: text = '', ...rest }: Input): unknown[] | undefined {
  if (typeof text !== 'string' || /"(rename|move)\w*":/.test(JSON.stringify(rest))) return undefined;
  const isPatch = text.startsWith('*** Begin Patch') && !text.includes('\n[');
  const targets = [path, paths].flat();
  for (const line of text.split(/\r\n?|\n/)) {
    const [, header, patched] = NAMES_A_FILE.exec(line) ?? [];
    const isContext = isPatch && line.startsWith(' ') && !/^\s*(\*\*\*|\[|MV\b)/i.test(line);
    if (header ?? patched) targets.push(header ?? patched);
    else if (!isContext && !STAYS_IN_ITS_FILE.test(line)) return undefined;
  }
  return targets;
}

function editsOnlyWorkspace(tool: string, input: Input, workspace: string): boolean {
  if (tool === 'write') return isWorkspaceFile(input.path, workspace);
  const targets = (tool === 'edit' && targetsOfEdit(input)) || [];
  // For a file that is not there, omp looks for one of the same name that it has read, wherever that is.
  const isKnown = (path: unknown): boolean =>
    isWorkspaceFile(path, workspace) && existsSync(resolve(workspace, String(path)));
  return targets.length > 0 && targets.every(isKnown);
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

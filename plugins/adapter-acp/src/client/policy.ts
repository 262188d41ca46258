// Answers an agent's requests as far as the run's permission mode does. It cannot stop what an agent does not ask about.
import { lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import type { Call, ClientSettings } from '../messages.js';
import { fieldsOf, wordsOf } from './wire.js';

const READING_KINDS = new Set(['read', 'search']);
const PATCH_FRAME = /^\*\*\* (Begin Patch|End Patch|End of File)$/;
const PATCH_FILE = /^\*\*\* (?:Add File|Update File|Delete File|Move to): (\S(?:.*\S)?)$/;

/** Throws on a symlink that leads nowhere, since a write would create its target. */
function resolved(path: string): string {
  return lstatSync(path, { throwIfNoEntry: false })
    ? realpathSync(path)
    : join(resolved(dirname(path)), basename(path));
}

/** A hidden directory is where git and the agents keep what they run, so no file in one counts. */
function isPlainFile(path: string, workspace: string): boolean {
  if (path.startsWith('~') || path.split(sep).includes('..')) return false;
  try {
    const steps = relative(realpathSync(workspace), resolved(resolve(workspace, path))).split(sep);
    return !steps.slice(0, -1).some((step) => step.startsWith('.')) && !/^\.(\.|git)$/i.test(steps.at(-1)!);
  } catch {
    return false;
  }
}

/** Agents spell the name of an MCP tool in several ways, or give it with its arguments. The title of a command is a model's text, and does not count. */
function isWorkerTool({ kind = 'other', name, title }: Call, { workerTools }: ClientSettings): boolean {
  if (!workerTools || kind !== 'other') return false;
  const [server, tool] = [workerTools.name, `(${workerTools.tools.join('|')})`];
  return new RegExp(`^((mcp_+)?${server}[-_/]+${tool}|${tool}\\(.*)$`, 's').test(name ?? title ?? '');
}

/** The files of a patch in the form that several agents share. Undefined if it has a directive that is not known. */
function filesInPatch(patch: string): string[] | undefined {
  const directives = patch.split(/\r\n?|\n/).filter((line) => line.trimStart().startsWith('***'));
  const files = directives.filter((line) => !PATCH_FRAME.test(line)).map((line) => PATCH_FILE.exec(line)?.[1]);
  return files.includes(undefined) ? undefined : (files as string[]);
}

/** Every file that an edit names. Undefined for any other call, and for an edit that is not understood. */
function filesEditedBy({ kind = 'other', name, title, input, paths = [], diffs = [] }: Call): string[] | undefined {
  const fields = fieldsOf(input);
  const patches = Object.values(fields).filter(
    (value) => typeof value === 'string' && value.includes('*** Begin Patch'),
  );
  const isPatch = kind === 'other' && /^apply_patch(:|$)/.test(name ?? title ?? '') && patches.length > 0;
  if (kind !== 'edit' && !isPatch) return undefined;
  const patched = (patches as string[]).map(filesInPatch);
  const named = [...paths, ...diffs.map(({ path }) => path), wordsOf(fields.path) ?? []].flat();
  return patched.includes(undefined) ? undefined : [...named, ...(patched.flat() as string[])];
}

export function judge(call: Call, settings: ClientSettings, workspace: string): 'allow' | 'ask' | 'refuse' {
  if (settings.permissionMode === 'max' || isWorkerTool(call, settings)) return 'allow';
  if (settings.refusePattern && new RegExp(settings.refusePattern).test(call.title ?? call.name ?? '')) return 'refuse';
  // Any other agent asks about a read only for a reason, such as a file with secrets.
  if (READING_KINDS.has(call.kind!)) return settings.asksAboutReads ? 'allow' : 'ask';
  if (settings.permissionMode === 'readonly') return 'refuse';
  const files = filesEditedBy(call) ?? [];
  return files.length > 0 && files.every((path) => isPlainFile(path, workspace)) ? 'allow' : 'ask';
}

// Codex takes a worktree or a subdirectory to be as trusted as its repository. A TUI on an app-server looks up only
// the directory itself, so it would ask again in every workspace.
import { spawnSync } from 'node:child_process';
import { basename, dirname } from 'node:path';

export interface Folders {
  workspace: string;
  /** The main checkout of its repository, or the workspace if it has none. */
  repository: string;
}

export interface ConfigResult {
  config?: { projects?: Record<string, unknown> | null };
}

export function findFolders(): Folders {
  const workspace = process.cwd();
  const git = spawnSync('git', ['rev-parse', '--path-format=absolute', '--git-common-dir'], { encoding: 'utf8' });
  const directory = git.status === 0 ? git.stdout.replace(/\n$/, '') : '';
  return { workspace, repository: basename(directory) === '.git' ? dirname(directory) : workspace };
}

/**
 * Gives the workspace its repository's entry, in the config that the TUI is told. The server's own view, which decides
 * whether a project's settings and hooks apply, is unchanged. False if the TUI is about to ask about the wrong folder.
 */
export function inheritTrust({ config }: ConfigResult, { workspace, repository }: Folders): boolean {
  const projects = config?.projects ?? {};
  const entry = projects[workspace] ?? projects[repository];
  if (entry) projects[workspace] = entry;
  return Boolean(entry) || workspace === repository;
}

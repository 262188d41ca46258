// Reads on the user's computer, and writes in a machine's copy of the repository, the few settings that cross.
import { readFileSync, rmSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { GIT_SETTINGS, PROJECT_CONFIG } from '@crewd/protocol';
import type { RepositorySettings, RuntimePaths } from '@crewd/protocol';
import { Git, shownPath, splitPaths } from '../../core/workspaces/git.js';
import { writePrivateFiles } from '../../system/private-files.js';
import { decodeText } from '../../system/text.js';

/** Git's file of the settings that have crossed. The copy's own config includes it. */
export const COPIED_CONFIG = 'crew.config';

export async function readRepositorySettings(main: Git): Promise<RepositorySettings> {
  const [committed, listed, ownFile, userFile] = await Promise.all([
    // What is not committed may hold what is not meant to leave.
    main.attempt(['cat-file', 'blob', `HEAD:${PROJECT_CONFIG}`]),
    main.attempt(['config', '-z', '--get-regexp', `^(${GIT_SETTINGS.join('|')})$`]),
    main.pathOf('info/exclude').catch(() => ''),
    main.ask('config', '--type=path', 'core.excludesFile').catch(() => null),
  ]);
  const byDefault = join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git/ignore');
  const files = [resolve(main.directory, userFile ?? byDefault), ownFile].filter((file) =>
    statSync(file || '/', { throwIfNoEntry: false })?.isFile(),
  );
  return {
    projectConfig: committed.status === 0 ? decodeText(committed.stdout) : null,
    excludes: files.map((file) => new TextDecoder().decode(readFileSync(file))).join('\n'),
    // A key with no value means true.
    git: Object.fromEntries(
      splitPaths(listed.stdout).map((entry) => `${shownPath(entry)}\ntrue`.split('\n', 2) as [string, string]),
    ),
  };
}

export function writeRepositorySettings(
  { repository }: RuntimePaths,
  { projectConfig, excludes, git }: RepositorySettings,
): void {
  const config = GIT_SETTINGS.filter((key) => key in git).map((key) => {
    const [section, name] = key.split('.');
    return `[${section}]\n${name} = "${git[key]!.replace(/["\\]/g, '\\$&').replaceAll('\n', ' ')}"\n`;
  });
  writePrivateFiles(repository, { '.git/info/exclude': excludes, [`.git/${COPIED_CONFIG}`]: config.join('') });
  if (projectConfig === null) rmSync(join(repository, PROJECT_CONFIG), { force: true });
  else writePrivateFiles(repository, { [PROJECT_CONFIG]: projectConfig });
}

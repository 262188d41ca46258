import { connectIfRunning } from '@crewd/protocol';
import type { CrewClient } from '@crewd/protocol';
import { flagNamesOf, nameOf } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';
import { credentialsFor } from '../../core/commands/daemon-client.js';
import { Invocation } from '../../core/commands/invocation.js';
import { print } from '../../core/commands/output.js';
import type { PluginPackage } from '../../core/plugins/catalog.js';
import { projectNames } from '../../features/projects/commands.js';
import { shortId } from '../../system/text.js';
import { findCommand, HOST } from '../parsing.js';
import { readSchema } from './runtime.js';

/**
 * The completion script for each shell. A script asks `crewd` for candidates, so it never goes out of date. With no
 * candidate, the shell offers files.
 */
const SCRIPTS: Record<string, string> = {
  bash: `_crewd() {
  local IFS=$'\\n'
  COMPREPLY=($(crewd completion bash --words="\${COMP_LINE:0:COMP_POINT}" 2>/dev/null))
}
complete -o default -F _crewd crewd`,
  zsh: `_crewd() {
  local -a found=(\${(f)"$(crewd completion zsh --words="\${words[1,CURRENT]}" 2>/dev/null)"})
  (( $#found )) && compadd -- $found || _files
}
compdef _crewd crewd`,
  fish: `function __crewd
  set -l found (crewd completion fish --words=(commandline -cp | string collect) 2>/dev/null)
  string join \\n -- $found; test -n "$found"; or __fish_complete_path (commandline -ct)
end
complete -c crewd -f -a '(__crewd)'`,
};
const RECENT_RUNS = 50;
/** Matches the candidates that are safe to offer, because the shell inserts a candidate without quoting it. */
const PLAIN_WORD = /^[\w./-]+$/;

/** Gets candidates from the daemon if one is running. Pressing Tab must not start a daemon. */
async function askDaemon({ paths }: Invocation, ask: (client: CrewClient) => Promise<string[]>): Promise<string[]> {
  const client = await connectIfRunning(paths, credentialsFor('display'));
  return client ? ask(client).finally(() => client.close()) : [];
}

async function pluginNames({ paths }: Invocation, isWanted: (plugin: PluginPackage) => boolean): Promise<string[]> {
  const [{ readLocalPlugins }, { namesOf }] = [
    await import('../../core/commands/local-plugins.js'),
    await import('../../core/plugins/catalog.js'),
  ];
  return readLocalPlugins(paths).catalog.plugins.flatMap((plugin) =>
    isWanted(plugin) ? namesOf(plugin.manifest) : [],
  );
}

function methodNames(): string[] {
  const { definitions } = JSON.parse(readSchema()) as { definitions: Record<string, { title: string }> };
  return Object.entries(definitions).flatMap(([name, { title }]) => (name.endsWith('.params') ? title : []));
}

/** Lists the values for a placeholder of a usage line, given without its brackets. */
async function valuesOf(placeholder: string | undefined, typed: Invocation): Promise<string[]> {
  switch (placeholder) {
    case 'run':
    case 'runs':
    case 'task':
      return askDaemon(typed, async (client) => {
        const { runs } = await client.call('run/list', { newestFirst: true, limit: RECENT_RUNS });
        return runs.flatMap(({ runId, name }) => [shortId(runId), name ?? []].flat());
      });
    case 'id':
      return askDaemon(typed, async (client) =>
        (await client.call('inbox/list', {})).items.map(({ id }) => shortId(id)),
      );
    case 'adapter':
    case 'display':
      return pluginNames(typed, ({ manifest }) => manifest.kind === placeholder);
    case 'plugin':
      return pluginNames(typed, ({ origin }) => origin === 'installed');
    case 'kind':
      return ['adapter', 'display'];
    case 'method':
      return methodNames();
    case 'project':
      return projectNames(typed.stateRoot);
    case 'shell':
      return Object.keys(SCRIPTS);
    default:
      return [];
  }
}

async function candidatesAfter(before: string[], last: string, commands: readonly Command[]): Promise<string[]> {
  const command = findCommand(commands, before);
  if (before[0] === 'help')
    return findCommand(commands, before.slice(1)) ? [] : candidatesAfter(before.slice(1), last, commands);
  if (!command) {
    if (last.startsWith('-')) return before.length === 0 ? ['--help', '--version'] : ['--help'];
    const names = commands.map((each) => nameOf(each).split(' '));
    return names.flatMap((name) => (before.every((word, index) => word === name[index]) ? name[before.length]! : []));
  }
  const valueOf = (flag: string): string | undefined =>
    before.includes(flag) ? before[before.indexOf(flag) + 1] : undefined;
  const typed = new Invocation(
    nameOf(command),
    [],
    {
      repo: valueOf('--repo'),
      project: valueOf('--project'),
      stateDir: valueOf('--state-dir'),
    },
    HOST,
  );
  const takingValue = (word: string | undefined): Command['flags'][number] | undefined =>
    command.flags.find((flag) => flagNamesOf(flag).includes(word ?? '') && flag[0].includes('<'));
  const placeholderIn = (text: string | undefined): string | undefined => /[<[]\.*(\w+)/.exec(text ?? '')?.[1];
  const flag = takingValue(before.at(-1));
  if (flag) return flag[2] ?? valuesOf(placeholderIn(flag[0]), typed);
  if (last.startsWith('-')) return [...command.flags.flatMap(flagNamesOf), '--help'];
  const given = before.filter((word, index) => !word.startsWith('-') && !takingValue(before[index - 1]));
  const words = command.usage.split(' ');
  return valuesOf(placeholderIn(words[given.length] ?? words.find((word) => word.includes('...'))), typed);
}

export async function completion(invocation: Invocation, commands: readonly Command[]): Promise<void> {
  const shell = invocation.args[0]!;
  if (!Object.hasOwn(SCRIPTS, shell)) throw invocation.misuse(`the shell must be bash, zsh or fish, not "${shell}"`);
  const line = invocation.text('--words');
  if (line === undefined) return print(SCRIPTS[shell]!);
  // Splits `--flag=value` for bash, the only shell that completes the value as a word of its own.
  const spaced = shell === 'bash' ? line.replace(/( --[\w-]+)=/g, '$1 ') : line;
  const [, ...words] = spaced.trimStart().split(/\s+/);
  const last = words.pop() ?? '';
  for (const word of new Set(await candidatesAfter(words, last, commands))) {
    if (word.startsWith(last) && PLAIN_WORD.test(word)) print(word);
  }
  return undefined;
}

import { join } from 'node:path';
import { isExecutable } from '../../system/commands.js';
import { tableOf } from './detect-files.js';
import type { Candidate, Candidates, ProjectFiles } from './detect-files.js';

/** The names of tasks that check a project, best first. */
export const CHECK_TASKS: string[] = ['test', 'check', 'verify', 'ci'];
/** `install` is left out, because that task usually installs the project on the machine. */
const PREPARE_TASKS = ['setup', 'bootstrap', 'deps'];

const MISE_FILES = [
  'mise.toml',
  '.mise.toml',
  'mise/config.toml',
  '.mise/config.toml',
  '.config/mise.toml',
  '.config/mise/config.toml',
];
const MISE_TASK_DIRECTORIES = ['mise-tasks', '.mise-tasks', '.mise/tasks', '.config/mise/tasks', 'mise/tasks'];
/** Stops mise from loading the tasks of parent directories, and from asking for trust in each new workspace. */
const MISE = 'MISE_CEILING_PATHS="${PWD%/*}" MISE_TRUSTED_CONFIG_PATHS="$PWD" mise';
const USES_PARENT = 'it includes a file from a parent directory';

/** `fileOf` gives the file that defines a task, if one does. */
function candidatesOf(runner: string, fileOf: (task: string) => string | undefined): Candidates {
  const find = (tasks: string[]): Candidate[] =>
    tasks.flatMap((task) => {
      const file = fileOf(task);
      return file === undefined ? [] : { command: `${runner} ${task}`, file };
    });
  return { checks: find(CHECK_TASKS), steps: find(PREPARE_TASKS) };
}

export function detectMise(files: ProjectFiles): Candidates {
  const configs = MISE_FILES.map((file) => ({ file, config: files.table(file) ?? {} }));
  // `task_config.includes` replaces the default task directories.
  const includes = configs.map(({ config }) => tableOf(config.task_config).includes).find(Array.isArray);
  const directories = MISE_TASK_DIRECTORIES.filter(
    (directory) => includes?.some((each) => typeof each === 'string' && join(each, '.') === directory) ?? true,
  );
  const scriptOf = (task: string): string | undefined =>
    directories
      .flatMap((directory) => ['', '.sh', '/_default'].map((ending) => `${directory}/${task}${ending}`))
      .find((file) => isExecutable(join(files.repository, file)) && files.has(file));
  return candidatesOf(
    `${MISE} run`,
    (task) => configs.find(({ config }) => task in tableOf(config.tasks))?.file ?? scriptOf(task),
  );
}

/** The recipes of a justfile that can run without arguments. */
function recipesIn(text: string): string[] {
  const lines = text.replace(/:= *("""|'''|```)[^]*?(?:\1|$)/g, ':=').split('\n');
  return lines.flatMap((line) => {
    // Blanks the default values of parameters, which may hold spaces and colons.
    const plain = line.replace(/"[^"]*"|'[^']*'|`[^`]*`|\([^()]*\)/g, '_').replace(/ ?= ?/g, '=');
    const header = /^@?([\w-][^:#]*):(?!=)/.exec(plain)?.[1] ?? '';
    const [name, ...parameters] = header.trim().split(/\s+/);
    return parameters.every((parameter) => /^\*|=/.test(parameter)) ? name! : [];
  });
}

export function detectJust(files: ProjectFiles): Candidates {
  const file = ['justfile', 'Justfile', 'JUSTFILE', '.justfile'].find((name) => files.names.includes(name));
  const text = file && files.text(file);
  if (!text) return {};
  if (/^import\?? +["']\.\.\//m.test(text)) {
    files.skip(file, USES_PARENT);
    return {};
  }
  const recipes = recipesIn(text);
  // Names the file, because just searches the parent directories of a checkout that lacks it.
  return candidatesOf(`just --justfile ${file}`, (task) => (recipes.includes(task) ? file : undefined));
}

/** The rules of a makefile. Assignments, including those for one target, are not rules. */
function rulesIn(text: string): { targets: string[]; prerequisites: string[] }[] {
  const lines = text
    .replaceAll('\\\n', ' ')
    .replace(/^ *(?:(?:export|override) +)?define\s[^]*?(?:^ *endef\b|(?![^]))/gm, '')
    .split('\n');
  return lines.flatMap((line) => {
    const [, targets, prerequisites] = /^(?!\t)([^:=#]+):([^=#;]*)(?:[#;]|$)/.exec(line) ?? [];
    return targets ? { targets: targets.split(/\s+/), prerequisites: prerequisites!.split(/\s+/) } : [];
  });
}

export function detectMake(files: ProjectFiles): Candidates {
  // make reads only the first of these that exists.
  const file = ['GNUmakefile', 'makefile', 'Makefile'].find((name) => files.names.includes(name));
  const text = file && files.text(file);
  if (!text) return {};
  if (/^ *[-s]?include +\.\.\//m.test(text)) {
    files.skip(file, USES_PARENT);
    return {};
  }
  const rules = rulesIn(text);
  return candidatesOf('make', (task) => {
    const own = rules.filter(({ targets }) => targets.includes(task));
    if (own.length === 0) return undefined;
    const isPhony = rules.some(
      ({ targets, prerequisites }) => targets.includes('.PHONY') && prerequisites.includes(task),
    );
    const hasPrerequisites = own.some(({ prerequisites }) => prerequisites.some(Boolean));
    if (isPhony || hasPrerequisites || !files.names.includes(task)) return file;
    // make would succeed without running the recipe, so every verification would pass.
    files.skip(`the target ${task} in ${file}`, 'a file or directory has its name, and it is not listed in .PHONY');
    return undefined;
  });
}

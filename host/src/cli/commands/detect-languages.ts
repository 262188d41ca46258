import { tableOf } from './detect-files.js';
import type { Candidate, Candidates, ProjectFiles, Table } from './detect-files.js';
import { CHECK_TASKS } from './detect-runners.js';

interface PackageManager {
  name: string;
  lockFiles: string[];
  /** How to install with a lock file, and how to install without writing one. */
  locked: string;
  unlocked: string;
  /** What the unlocked install writes all the same. */
  leaves?: string[];
}

const NPM: PackageManager = {
  name: 'npm',
  lockFiles: ['package-lock.json', 'npm-shrinkwrap.json'],
  locked: 'npm ci',
  unlocked: 'npm install --no-package-lock',
};
/** npm comes last, because its lock file is the one most often left behind by mistake. */
const PACKAGE_MANAGERS: PackageManager[] = [
  {
    name: 'pnpm',
    lockFiles: ['pnpm-lock.yaml'],
    locked: 'pnpm install --frozen-lockfile',
    unlocked: 'pnpm install --no-lockfile',
  },
  {
    name: 'yarn',
    lockFiles: ['yarn.lock'],
    locked: 'yarn install --frozen-lockfile',
    unlocked: 'yarn install --no-lockfile',
  },
  {
    name: 'bun',
    lockFiles: ['bun.lock', 'bun.lockb'],
    locked: 'bun install --frozen-lockfile',
    unlocked: 'bun install --no-save',
  },
  NPM,
];
/** Yarn 2 and later always write a lock file. An empty one stops them from taking a parent directory for the project. */
const YARN_BERRY: PackageManager = {
  name: 'yarn',
  lockFiles: ['yarn.lock'],
  locked: 'yarn install --immutable',
  unlocked: 'touch yarn.lock && yarn install --no-immutable',
  leaves: ['yarn.lock'],
};

function packageManagerOf(files: ProjectFiles, { packageManager }: Table): PackageManager {
  const [, declared, major] = /^(\w+)(?:@(\d+))?/.exec(typeof packageManager === 'string' ? packageManager : '') ?? [];
  const manager =
    PACKAGE_MANAGERS.find(({ name }) => name === declared) ??
    PACKAGE_MANAGERS.find(({ lockFiles }) => lockFiles.some((file) => files.has(file))) ??
    NPM;
  const isBerry = manager.name === 'yarn' && (major ? Number(major) > 1 : files.has('.yarnrc.yml'));
  return isBerry ? YARN_BERRY : manager;
}

export function detectNode(files: ProjectFiles): Candidates {
  const manifest = files.table('package.json');
  if (!manifest) return {};
  const { name, lockFiles, locked, unlocked, leaves = [] } = packageManagerOf(files, manifest);
  const checks = CHECK_TASKS.filter((task) => {
    const script = tableOf(manifest.scripts)[task];
    return typeof script === 'string' && script.trim() !== '' && !/no tests? specified/i.test(script);
  }).map((task) => ({ command: `${name} run ${task}`, file: 'package.json' }));

  const lockFile = lockFiles.find((file) => files.has(file));
  const isPnpmWorkspace = files.has('pnpm-workspace.yaml');
  const hasDependencies = ['dependencies', 'devDependencies', 'optionalDependencies', 'workspaces'].some(
    (key) => Object.keys(manifest[key] ?? {}).length > 0,
  );
  // Yarn berry runs no script before an install, even one that installs nothing.
  if (!lockFile && !hasDependencies && !isPnpmWorkspace && leaves.length === 0) return { checks };
  // pnpm would otherwise install the workspace of a parent directory.
  const flag = name === 'pnpm' && !isPnpmWorkspace ? ' --ignore-workspace' : '';
  const step = {
    command: `${lockFile ? locked : unlocked}${flag}`,
    file: lockFile ?? 'package.json',
    exclude: ['node_modules', ...(lockFile ? [] : leaves)],
  };
  return { checks, steps: [step] };
}

const REQUIREMENTS_FILES = ['requirements.txt', 'requirements-dev.txt', 'requirements-test.txt'];
const TEST_EXTRAS = ['test', 'tests', 'dev'];

/** The file that configures pytest, in pytest's own order. */
function pytestConfigOf(files: ProjectFiles, pyproject: Table | undefined): string | undefined {
  const named = ['pytest.toml', 'pytest.ini', '.pytest.ini'].find((file) => files.has(file));
  if (named) return named;
  if ('pytest' in tableOf(pyproject?.tool)) return 'pyproject.toml';
  return ['tox.ini', 'setup.cfg'].find((file) => /^\[(tool:)?pytest\]/m.test(files.text(file) ?? ''));
}

/** Whether a dependency list anywhere in a parsed pyproject.toml names pytest or one of its plugins. */
function namesPytest(value: unknown): boolean {
  if (Array.isArray(value)) return value.some((each) => typeof each === 'string' && /^pytest\b/i.test(each));
  return Object.entries(tableOf(value)).some(([key, inner]) => key === 'pytest' || namesPytest(inner));
}

/** How to install a Python project, and how to start Python afterwards. */
function pythonSetupOf(
  files: ProjectFiles,
  pyproject: Table | undefined,
  usesPytest: boolean,
): { python: string; step?: Candidate } {
  const optional = tableOf(tableOf(pyproject?.project)['optional-dependencies']);
  const [extras, exclude] = [TEST_EXTRAS.filter((extra) => extra in optional), ['.venv']];
  const flags = (flag: string): string => extras.map((extra) => ` ${flag} ${extra}`).join('');
  if (pyproject && files.has('uv.lock')) {
    const command = `uv sync --locked${flags('--extra')}`;
    return { python: 'uv run --locked python', step: { command, file: 'uv.lock', exclude } };
  }
  if (pyproject && files.has('poetry.lock')) {
    const command = `poetry install --no-interaction${flags('--extras')}`;
    return { python: 'poetry run python', step: { command, file: 'poetry.lock', exclude } };
  }
  const requirements = REQUIREMENTS_FILES.filter((file) => files.has(file));
  const wanted = requirements.map((file) => `-r ${file}`);
  if (pyproject?.project || pyproject?.['build-system'])
    wanted.push(extras.length > 0 ? `-e '.[${extras.join(',')}]'` : '-e .');
  if (wanted.length === 0) return { python: 'python3' };
  const command = `python3 -m venv .venv && .venv/bin/pip install ${wanted.join(' ')}${usesPytest ? ' pytest' : ''}`;
  return { python: '.venv/bin/python', step: { command, file: requirements[0] ?? 'pyproject.toml', exclude } };
}

export function detectPython(files: ProjectFiles): Candidates {
  const pyproject = files.table('pyproject.toml');
  const config = pytestConfigOf(files, pyproject) ?? (namesPytest(pyproject) ? 'pyproject.toml' : undefined);
  const file = config ?? REQUIREMENTS_FILES.find((each) => /^ *pytest\b/im.test(files.text(each) ?? ''));
  const { python, step } = pythonSetupOf(files, pyproject, file !== undefined);
  // Always names a config file, because pytest otherwise searches the parent directories for one.
  const flags = config ? `-c ${config}` : '-c /dev/null --rootdir . --confcutdir .';
  const checks: Candidate[] = file ? [{ command: `${python} -m pytest ${flags}`, file, needs: step }] : [];
  if (/^\[(tox|testenv)[\]:]/m.test(files.text('tox.ini') ?? ''))
    checks.push({ command: 'tox -c tox.ini', file: 'tox.ini' });
  return { checks, steps: step ? [step] : [] };
}

/** Whether a Cargo manifest takes a value from its workspace, as in `version.workspace = true`. */
function inherits(value: unknown): boolean {
  return Object.entries(tableOf(value)).some(([key, inner]) =>
    key === 'workspace' ? inner === true : key !== 'metadata' && inherits(inner),
  );
}

export function detectCargo(files: ProjectFiles): Candidates {
  const manifest = files.table('Cargo.toml');
  if (!manifest?.package && !manifest?.workspace) return {};
  if (!manifest.workspace && (tableOf(manifest.package).workspace || inherits(manifest))) {
    files.skip('Cargo.toml', 'it belongs to a workspace outside the repository');
    return {};
  }
  return {
    checks: [{ command: manifest.workspace ? 'cargo test --workspace' : 'cargo test', file: 'Cargo.toml' }],
    // Without a lock file, `cargo fetch` would write one.
    steps: files.has('Cargo.lock') ? [{ command: 'cargo fetch --locked', file: 'Cargo.lock' }] : [],
  };
}

export function detectGo(files: ProjectFiles): Candidates {
  const [file, text] = ['go.mod', files.text('go.mod')];
  if (text === undefined) return {};
  if (!/^[ \t]*module\b/m.test(text)) {
    files.skip(file, 'it names no module');
    return {};
  }
  // Go would otherwise use the go.work of a parent directory.
  const go = files.has('go.work') ? 'go' : 'GOWORK=off go';
  return { checks: [{ command: `${go} test ./...`, file }], steps: [{ command: `${go} mod download`, file }] };
}

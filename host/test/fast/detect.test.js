import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { detectCommands } from '../../dist/cli/commands/detect.js';

const MISE = 'MISE_CEILING_PATHS="${PWD%/*}" MISE_TRUSTED_CONFIG_PATHS="$PWD" mise run';
const PIP = 'python3 -m venv .venv && .venv/bin/pip install';
const SCRIPT = '#!/bin/sh\n';
const node = (more = {}) => ({
  'package.json': JSON.stringify({ scripts: { test: 'mocha' }, dependencies: { a: '1' }, ...more }, null, 2),
});
const SAMPLES = {
  ...node(),
  'mise.toml': '# Tasks\n[tasks.test]\nrun = "true"\n',
  justfile: '# Tasks\ntest:\n  true\n',
  Makefile: 'test \\\n  all:\n\ttrue\n',
  'Cargo.toml': '[package]\nname = "a"\n',
  'go.mod': 'module a\n',
  'pyproject.toml': '[tool.pytest.ini_options]\n',
  'tox.ini': '[tox]\n',
  'requirements.txt': 'pytest\n',
};

describe("finding a project's commands", () => {
  let parent, repository;
  beforeEach(() => {
    parent = realpathSync.native(mkdtempSync(join(tmpdir(), 'detect-')));
    mkdirSync((repository = join(parent, 'repository')));
  });
  afterEach(() => rmSync(parent, { recursive: true }));

  function detect(files = {}) {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(repository, name)), { recursive: true });
      writeFileSync(join(repository, name), content, { mode: content === SCRIPT ? 0o755 : 0o644 });
    }
    return detectCommands(repository);
  }
  const commands = (candidates) => candidates.map(({ command }) => command);

  // prettier-ignore
  for (const [title, files, check, step] of [
    ['npm', { ...node(), 'package-lock.json': '' }, 'npm run test', 'npm ci'],
    ['npm with no lock file', node(), 'npm run test', 'npm install --no-package-lock'],
    ['npm with nothing to install', node({ dependencies: {} }), 'npm run test'],
    ["npm's placeholder", node({ dependencies: null, scripts: { test: 'echo "Error: no test specified" && exit 1' } })],
    ['JSON with comments', { 'package.json': '{ // why\n"scripts": {"ci": "a",},}' }, 'npm run ci'],
    ['pnpm', { ...node(), 'pnpm-lock.yaml': '', 'package-lock.json': '' }, 'pnpm run test', 'pnpm install --frozen-lockfile --ignore-workspace'],
    ["pnpm beside npm's lock file", { ...node({ packageManager: 'pnpm@9.1.0' }), 'package-lock.json': '', 'pnpm-workspace.yaml': '' }, 'pnpm run test', 'pnpm install --no-lockfile'],
    ['classic Yarn', { ...node(), 'yarn.lock': '' }, 'yarn run test', 'yarn install --frozen-lockfile'],
    ['classic Yarn with no lock file', node({ packageManager: 'yarn@1.22.0' }), 'yarn run test', 'yarn install --no-lockfile'],
    ['Yarn berry', { ...node(), 'yarn.lock': '', '.yarnrc.yml': '' }, 'yarn run test', 'yarn install --immutable'],
    ['Bun', { ...node(), 'bun.lockb': '' }, 'bun run test', 'bun install --frozen-lockfile'],
    ['an unknown package manager', node({ packageManager: 'touch x;@1' }), 'npm run test', 'npm install --no-package-lock'],
    ['mise tasks', { '.config/mise.toml': '[tasks]\ncheck = "a"\nsetup = "b"' }, `${MISE} check`, `${MISE} setup`],
    ['mise file tasks', { '.mise/tasks/test/_default': SCRIPT, 'mise-tasks/deps.sh': SCRIPT }, `${MISE} test`, `${MISE} deps`],
    ['what mise does not run', { 'mise-tasks/test': 'not executable', 'mise.toml': '[env]\ntest = "a"' }],
    ['replaced mise directories', { 'mise-tasks/test': SCRIPT, 'mise/tasks/ci': SCRIPT, 'mise.toml': 'task_config.includes = ["./mise/tasks/"]' }, `${MISE} ci`],
    ['just recipes', { '.justfile': '@test a="b: c" *rest: build\n  true\nsetup:\n' }, 'just --justfile .justfile test', 'just --justfile .justfile setup'],
    ['what just cannot run', { Justfile: 'test := "a"\ncheck name:\n  ci:\nhelp := """\nverify:\n"""\n# ci:\n' }],
    ['make targets', { Makefile: 'lint check:: build # a=b\ninstall:\ndeps: ; A=b c\n' }, 'make check', 'make deps'],
    ['what is no make target', { Makefile: '.PHONY: test\ntest := a\ncheck ::= b\nci: A = b\nB = c \\\nci:\ndefine C\nverify:\nendef\nall:\n\ttest a:\n# test:\n' }],
    ['the makefile that make reads', { GNUmakefile: 'ci:\n', Makefile: 'test:\n' }, 'make ci'],
    ['a phony target beside its directory', { Makefile: '.PHONY: test\ntest:\n', 'test/a': '' }, 'make test'],
    ['a crate', { 'Cargo.toml': '[package]' }, 'cargo test'],
    ['a Cargo workspace', { 'Cargo.toml': '[workspace]\n[package]\nversion.workspace = true', 'Cargo.lock': '' }, 'cargo test --workspace', 'cargo fetch --locked'],
    ['a Go module', { 'go.mod': 'module a' }, 'GOWORK=off go test ./...', 'GOWORK=off go mod download'],
    ['a Go workspace', { 'go.mod': 'module a', 'go.work': '' }, 'go test ./...', 'go mod download'],
    ['uv', { 'pyproject.toml': '[project.optional-dependencies]\ndev = ["pytest>=8"]', 'uv.lock': '' }, 'uv run --locked python -m pytest -c pyproject.toml', 'uv sync --locked --extra dev'],
    ['Poetry', { 'pyproject.toml': '[tool.poetry.group.dev.dependencies]\npytest = "8"', 'poetry.lock': '' }, 'poetry run python -m pytest -c pyproject.toml', 'poetry install --no-interaction'],
    ['a lock file with no pyproject.toml', { 'uv.lock': '', 'pytest.ini': '' }, 'python3 -m pytest -c pytest.ini'],
    ['requirements', { 'requirements.txt': 'pytest==8' }, '.venv/bin/python -m pytest -c /dev/null --rootdir . --confcutdir .', `${PIP} -r requirements.txt pytest`],
    ['Python with no tests', { 'pyproject.toml': '# pytest\n[project]', 'tox.ini': '[flake8]' }, undefined, `${PIP} -e .`],
    ['tox', { 'tox.ini': '[testenv:unit]' }, 'tox -c tox.ini'],
    ['a task beside a language', { ...node(), 'package-lock.json': '', Makefile: 'ci:' }, 'make ci', 'npm ci'],
    ['pytest beside another install', { Makefile: 'setup:', 'requirements.txt': '', 'setup.cfg': '[tool:pytest]' }, '.venv/bin/python -m pytest -c setup.cfg', `${PIP} -r requirements.txt pytest`],
  ]) {
    it(`proposes ${check ? 'a check' : 'no check'} for ${title}`, () => {
      const { checks, steps, warnings } = detect(files);
      assert.deepEqual([checks[0]?.command, steps[0]?.command, warnings], [check, step, []]);
    });
  }

  it('keeps the lock file that Yarn berry must write out of the patch', () => {
    const [step] = detect(node({ packageManager: 'yarn@4.1.0' })).steps;
    assert.deepEqual(step.exclude, ['node_modules', 'yarn.lock']);
    assert.deepEqual(detect({ 'yarn.lock': '' }).steps[0].exclude, ['node_modules']);
  });

  it('lists task runners first, and reads files however they were saved', () => {
    const clean = detect(SAMPLES);
    assert.equal(
      clean.checks.map(({ file }) => file).join(' '),
      'mise.toml justfile Makefile package.json pyproject.toml tox.ini Cargo.toml go.mod',
    );
    for (const encoding of ['utf8', 'utf16le']) {
      const saved = Object.entries(SAMPLES).map(([name, text]) => [
        name,
        Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, encoding),
      ]);
      assert.deepEqual(detect(Object.fromEntries(saved)), clean);
    }
  });

  it('takes nothing from a parent directory, even through a symlink', () => {
    const above = Object.entries({ ...SAMPLES, 'mise-tasks/test': SCRIPT }).map(([name, text]) => [`../${name}`, text]);
    assert.deepEqual(detect(Object.fromEntries(above)), { checks: [], steps: [], warnings: [] });
    const names = [...Object.keys(SAMPLES), 'mise-tasks'];
    for (const name of names) symlinkSync(`../${name}`, join(repository, name));
    const { checks, steps, warnings } = detect();
    assert.deepEqual([checks, steps, warnings.length], [[], [], names.length]);
    for (const warning of warnings) assert.match(warning, /a symlink leads out of the repository$/);
  });

  it('follows a symlink inside the repository, and does not open a FIFO', () => {
    symlinkSync('build/rules', join(repository, 'Makefile'));
    execFileSync('mkfifo', [join(repository, 'package.json')]);
    const { checks, warnings } = detect({ 'build/rules': 'test:' });
    assert.deepEqual([commands(checks), warnings], [['make test'], ['skipped package.json: it is not a regular file']]);
  });

  for (const [file, content, reason] of [
    ['package.json', '{\n"scripts": \x1b[2J', 'line 2 is not valid JSON'],
    ['package.json', 'null', 'it is not a JSON object'],
    ['mise.toml', '[tasks]\ntest = \x1b[2J', 'line 2 is not valid TOML'],
    ['justfile', Buffer.from('test: # \xff', 'latin1'), 'it is not UTF-8 or UTF-16 text'],
    ['justfile', "import '../justfile'\ntest: shared", 'it includes a file from a parent directory'],
    ['Makefile', 'include ../rules.mk\ntest: shared', 'it includes a file from a parent directory'],
    ['Makefile', 'test:'.padEnd(1024 * 1024 + 1), 'it is over the limit of 1048576 bytes'],
    ['Cargo.toml', '[package]\nworkspace = ".."', 'it belongs to a workspace outside the repository'],
    ['Cargo.toml', '[package]\n[dependencies]\na.workspace = true', 'it belongs to a workspace outside the repository'],
    ['go.mod', 'go 1.22', 'it names no module'],
  ]) {
    it(`skips ${file} if ${reason}, and goes on`, () => {
      const { checks, warnings } = detect({ [file]: content, 'tox.ini': '[tox]' });
      assert.deepEqual([commands(checks), warnings], [['tox -c tox.ini'], [`skipped ${file}: ${reason}`]]);
    });
  }

  it('skips a target that make would call up to date', () => {
    const { checks, warnings } = detect({ Makefile: 'test:\n\tfalse\n', 'test/a': '' });
    assert.deepEqual(checks, []);
    assert.match(warnings.join(), /target test in Makefile.*\.PHONY/);
  });
});

import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { COMMANDS } from '../dist/cli/command-table.js';
import { findCommand } from '../dist/cli/parsing.js';
import { requireVendors, ROOT, sandbox } from './support/sandbox.js';

const PAGES = [
  'README.md',
  ...['docs', 'docs/guides']
    .flatMap((directory) => readdirSync(join(ROOT, directory)).map((name) => `${directory}/${name}`))
    .filter((page) => page.endsWith('.md')),
];
const read = (page) => readFileSync(join(ROOT, page), 'utf8');
const shellIn = (page) => Array.from(read(page).matchAll(/```sh\n([^]*?)```/g), ([, block]) => block).join('');

describe('the manual', () => {
  it('links only to pages and headings that are there', () => {
    const anchorOf = (heading) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-');
    const isThere = (page, [path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(join(ROOT, target))) return false;
      return (
        !anchor || Array.from(read(target).matchAll(/^#+ (.*)/gm)).some(([, heading]) => anchorOf(heading) === anchor)
      );
    };
    const links = PAGES.flatMap((page) =>
      Array.from(read(page).matchAll(/\]\(([^):]+)\)/g), ([, link]) => [page, link]),
    );
    assert.deepEqual(
      links.filter(([page, link]) => !isThere(page, link.split('#'))),
      [],
    );
    assert.deepEqual(
      PAGES.slice(1).filter((page) => !read('README.md').includes(`(${page})`)),
      [],
    );
  });

  it('shows, as the help does, only commands and flags that exist', () => {
    const text = [...PAGES.map(shellIn), ...COMMANDS.flatMap(({ examples }) => examples)]
      .join('\n')
      .replaceAll('\\\n', ' ');
    const lines = Array.from(text.matchAll(/(?<![\w/-])crewd ([a-z][^\n#|&)]*)/g), ([, line]) => line);
    assert.ok(lines.length > COMMANDS.length);
    for (const line of lines) {
      const { flags } = findCommand(COMMANDS, line.split(' ')) ?? assert.fail(line);
      for (const flag of line.match(/(?<= )--[\w-]+/g) ?? [])
        assert.ok(
          flags.some(([syntax]) => syntax.split(/,? /).includes(flag)),
          line,
        );
    }
  });

  describe('with the real claude', () => {
    requireVendors();

    it('gets a newcomer started with the very commands that it prints', async () => {
      const script = ({ prompt, step }) => {
        if (prompt.includes('Explain')) return { text: 'It is a scratch repository.' };
        if (!prompt.includes('Write GREETING') || step > 0) return { text: 'A greeting.' };
        const [workspace] = readdirSync(box.paths.workspaces);
        return { tool: box.tools.write(join(box.paths.workspaces, workspace, 'GREETING.md'), 'Hello there\n') };
      };
      const box = await sandbox({ vendors: ['claude'], script });
      const options = { cwd: box.repository, env: box.envWithCrewd() };
      const { stdout } = await promisify(execFile)('bash', ['-ec', shellIn('docs/getting-started.md')], options);
      assert.match(
        stdout,
        /^It is a scratch repository[^]*1 file changed \(\+1 -0\), not landed[^]*\+Hello there[^]*landed on[^]*Add a greeting[^]*GREETING.md[^]*runtime stopped\n$/,
      );
      assert.deepEqual([box.git('show', 'HEAD:GREETING.md'), box.git('status', '--porcelain')], ['Hello there\n', '']);
    });
  });
});

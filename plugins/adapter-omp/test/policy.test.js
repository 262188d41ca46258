import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { judge } from '../dist/bridge/policy.js';

describe("adapter-omp's permission modes", () => {
  let workspace;
  before(() => {
    workspace = mkdtempSync(join(tmpdir(), 'crew-policy-'));
    for (const name of ['a', 'b']) writeFileSync(join(workspace, name), '');
    symlinkSync(tmpdir(), join(workspace, 'out'));
    symlinkSync(join(tmpdir(), 'crew-nothing-here'), join(workspace, 'dangling'));
  });
  after(() => rmSync(workspace, { recursive: true }));
  const verdicts = (tool, input) =>
    ['readonly', 'default', 'max'].map((mode) => judge(mode, workspace, tool, input)).join(' ');

  it('always let it read', () => {
    assert.equal(verdicts('read', { path: '/etc/hosts' }), 'allow allow allow');
    assert.equal(verdicts('lsp', { action: 'hover' }), 'allow allow allow');
  });

  it('let it edit its workspace by default', () => {
    assert.equal(verdicts('write', { path: 'new/file.ts' }), 'refuse allow allow');
    assert.equal(verdicts('edit', { input: '[a#1F]\nPUT 1.=2:\n+[x#1]\n+MV y\nCUT 4.=5\n' }), 'refuse allow allow');
    assert.equal(verdicts('edit', { paths: ['a', join(workspace, 'b')] }), 'refuse allow allow');
  });

  it('ask about everything else by default', () => {
    const writes = ['../a', '/etc/a', '~/a', 'out/a', 'dangling', '.git/hooks/pre-commit', 'ssh://host/a', 'xd://bash'];
    for (const [tool, input] of [
      ...writes.map((path) => ['write', { path }]),
      ['edit', { path: 'a', input: '[a#1]\nMV ../b' }],
      ['edit', { path: 'a', input: '[a#1]\n  MV /b' }],
      ['edit', { path: 'a', input: '[/etc/hosts#1]\nPUT 1.=1:\n+x' }],
      ['edit', { path: 'a', input: '[a#1]\nPUT 1.=1:\n+x\n[/etc/hosts#1] ' }],
      ['edit', { path: 'exclude', input: '[exclude#1]\nPUT 1.=1:\n+x' }],
      ['edit', {}],
      ['read', { path: 'ssh://host/a' }],
      ['bash', { command: 'ls' }],
      ['hub', { op: 'start' }],
      ['a_tool_from_the_future', {}],
    ]) {
      assert.equal(verdicts(tool, input), 'refuse ask allow', JSON.stringify(input));
    }
  });
});

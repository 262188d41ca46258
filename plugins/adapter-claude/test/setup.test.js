import assert from 'node:assert/strict';
import claude from '@crewd/adapter-claude';
import { HOST_API } from '../../../host/dist/core/plugins/host-api.js';
import { requestOf } from '../../../host/test/support/interpreter.js';

const adapter = claude(HOST_API);
const files = adapter.settingsFiles(requestOf({}));
const [USER, PROJECT, LOCAL, MANAGED, MANAGED_MCP] = [
  '/home/user/.claude/settings.json',
  '/repo/.claude/settings.json',
  '/repo/.claude/settings.local.json',
  '/managed-settings.json',
  '/managed-mcp.json',
].map((ending) => files.find((file) => file.endsWith(ending)));
const check = (changes) => adapter.checkSetup(requestOf(changes));
const launch = (changes) => adapter.launch(requestOf(changes));
const settingsOf = (changes) => JSON.parse(launch(changes).files['settings.json']);

describe("adapter-claude, with a user's settings", () => {
  for (const [name, changes] of [
    [`disableAllHooks is true in ${PROJECT}`, { settings: { [PROJECT]: { disableAllHooks: true } } }],
    ['allowManagedHooksOnly', { settings: { [MANAGED]: { allowManagedHooksOnly: true } } }],
    ['CLAUDE_CODE_SIMPLE', { settings: { [USER]: { env: { CLAUDE_CODE_SIMPLE: '1' } } } }],
    ['--bare', { extraArgs: ['--bare'] }],
    ['--resume=x', { extraArgs: ['--resume=x'] }],
    ['--settings gone.json', { extraArgs: ['--settings', 'gone.json'] }],
    ['allowManagedModsOnly', { delivery: 'channel', settings: { [MANAGED]: { allowManagedModsOnly: true } } }],
  ]) {
    it(`refuses a run, naming ${name}`, () => assert.ok(check(changes).refusal.includes(name)));
  }

  it('goes by the layer that decides whether hooks are off', () => {
    const settings = { [USER]: { disableAllHooks: true } };
    assert.equal(check({ settings: { ...settings, [LOCAL]: { disableAllHooks: false } } }).via, 'channel');
    const extraArgs = JSON.parse(/\[.*\]/.exec(check({ settings }).remedy)[0]);
    assert.deepEqual(
      [check({ settings, extraArgs }).via, settingsOf({ extraArgs }).disableAllHooks],
      ['channel', false],
    );
  });

  it('goes without the module or the worker tools where a policy forbids their flags', () => {
    const settings = { [MANAGED]: { disableSideloadFlags: true } };
    const { via, noWorkerTools } = check({ settings });
    assert.deepEqual([via, noWorkerTools.includes('disableSideloadFlags')], ['paste', true]);
    assert.doesNotMatch(launch({ settings }).args.join(' '), /--plugin-dir/);
    assert.match(check({ settings: { [MANAGED_MCP]: {} } }).noWorkerTools, /managed-mcp.json/);
  });

  it("passes a cloud's variables only when the user has chosen that cloud", () => {
    const bedrock = { CLAUDE_CODE_USE_BEDROCK: '1' };
    assert.deepEqual(launch({}).variables, []);
    assert.deepEqual(launch({ env: { HOME: '/home/user', ...bedrock } }).variables, ['AWS_*']);
    assert.ok(
      launch({ settings: { [USER]: { env: { CLAUDE_CODE_USE_VERTEX: 1 } } } }).variables.includes('CLOUD_ML_REGION'),
    );
    assert.deepEqual(launch({ env: { CLAUDE_CODE_USE_FOUNDRY: 'true' } }).variables, ['AZURE_*']);
    assert.deepEqual(launch({ settings: { [PROJECT]: { env: bedrock } } }).variables, []);
  });

  it("passes the variables that the user's MCP servers name", () => {
    const mcpServers = { notes: { env: { TOKEN: '${NOTES_TOKEN}' }, args: ['${NOTES_URL:-none}'] } };
    assert.deepEqual(launch({ settings: { '/home/user/.claude.json': { mcpServers } } }).variables, [
      'NOTES_TOKEN',
      'NOTES_URL',
    ]);
  });

  it("keeps the user's sandbox from running commands unasked in a readonly run, and only there", () => {
    assert.deepEqual(settingsOf({ permissionMode: 'readonly' }).sandbox, { autoAllowBashIfSandboxed: false });
    assert.equal(settingsOf({}).sandbox, undefined);
  });

  for (const odd of [
    null,
    [],
    'text',
    { permissions: null, env: null, hooks: null },
    { permissions: { allow: 'Bash' }, bindings: [null, { context: 'Chat' }] },
  ]) {
    it(`takes ${JSON.stringify(odd)} in every file as no settings`, () => {
      const settings = Object.fromEntries(files.filter((file) => file !== MANAGED_MCP).map((file) => [file, odd]));
      const request = requestOf({ settings, permissionMode: 'readonly', delivery: 'paste' });
      assert.deepEqual(adapter.initialState(request).keys, { submit: '\r', interrupt: '\x1b' });
      assert.ok(adapter.launch(request).args.length > 0);
    });
  }
});

import assert from 'node:assert/strict';
import { adapter, requestWith, USER_CONFIG } from './support.js';

const PROJECT_CONFIG = '/repo/.codex/config.toml';
const check = (changes) => adapter.checkSetup(requestWith(changes));
const launch = (changes) => adapter.launch(requestWith(changes));
const planOf = (changes) => JSON.parse(Object.values(launch(changes).files)[0]);

describe("adapter-codex and the user's set-up", () => {
  for (const [setting, changes] of [
    ['features.hooks', { settings: { [PROJECT_CONFIG]: { features: { hooks: false } } } }],
    ['features.hooks', { extraArgs: ['--disable', 'hooks'] }],
    ['features.hooks', { extraArgs: ['-cfeatures={ hooks = false }'] }],
    ['features.codex_hooks', { settings: { [USER_CONFIG]: { features: { codex_hooks: false } } } }],
    ['allow_managed_hooks_only', { settings: { '/etc/codex/requirements.toml': { allow_managed_hooks_only: true } } }],
    ['experimental_thread_store', { extraArgs: ['-c', 'experimental_thread_store.type=in_memory'] }],
    ['hooks.SessionStart', { extraArgs: ['--config=hooks.SessionStart=[]'] }],
    ['tui.keymap.composer.submit', { extraArgs: ['-c', "tui.keymap.composer.submit='page-down'"] }],
  ]) {
    it(`uses the channel despite ${JSON.stringify(changes)}, and never pastes`, () => {
      assert.equal(check(changes).via, 'channel');
      assert.ok(check({ ...changes, delivery: 'paste' }).refusal.includes(setting));
      assert.ok(planOf(changes).fallbackRefusal.includes(setting));
    });
  }

  it('goes by the strongest layer that has a setting', () => {
    const [on, off] = [true, false].map((hooks) => ({ features: { hooks } }));
    const settings = { '/codex/config.toml': off, '/codex/work.config.toml': on };
    const viaFor = (extraArgs) => check({ delivery: 'paste', env: { CODEX_HOME: '/codex' }, settings, extraArgs }).via;
    const cases = [[], ['-p', 'work'], ['-p', 'work', '--enable=hooks', '--disable=hooks']];
    assert.deepEqual(cases.map(viaFor), [undefined, 'paste', undefined]);
  });

  it('pastes for a flag that an app-server would ignore, or refuses it with delivery "channel"', () => {
    const extraArgs = ['--add-dir', '/data'];
    assert.match(check({ extraArgs }).reason, /^--add-dir in adapters.codex.extraArgs/);
    assert.match(check({ extraArgs, delivery: 'channel' }).refusal, /^--add-dir/);
    const { wrapper, args } = launch({ extraArgs });
    assert.deepEqual([wrapper, args.includes('/data')], [undefined, true]);
  });

  it('refuses an argument that competes with the permission mode or the workspace, without its value', () => {
    const refusals = [['-sdanger-full-access'], ['-c', 'approvals_reviewer = "auto_review"'], ['-C', '/']].map(
      (extraArgs) => check({ extraArgs }).refusal.split(' in adapters')[0],
    );
    assert.deepEqual(refusals, ['--sandbox', '-c approvals_reviewer', '--cd']);
  });

  it("goes without Crew's tools where the requirements allow only other MCP servers", () => {
    const reasonFor = (name) =>
      check({ settings: { '/etc/codex/requirements.toml': { mcp_servers: { [name]: {} } } } }).noWorkerTools;
    assert.match(reasonFor('other'), /^mcp_servers in/);
    assert.equal(reasonFor('crew_worker'), undefined);
  });

  it('gives each argument to the processes that honour it', () => {
    const extraArgs = ['--search', '--enable=memories', '-csandbox_workspace_write.network_access=true'];
    const { serverArgs, tuiArgs } = planOf({ extraArgs });
    const given = (args) => extraArgs.filter((word) => args.includes(word));
    assert.deepEqual([given(serverArgs), given(tuiArgs)], [extraArgs.slice(1), extraArgs.slice(0, 2)]);
  });

  it("presses the user's keys, and Esc twice in vim mode", () => {
    const keysWith = (tui) => {
      const state = adapter.initialState(requestWith({ delivery: 'paste', settings: { [USER_CONFIG]: { tui } } }));
      const { submit } = adapter.deliver({ messageId: 'm', text: 'Say more', directory: '/launch' }, state);
      return [submit, adapter.interrupt({ ...state, isBusy: true })[0].keys];
    };
    const keymap = { global: { submit: ['page-down', 'ctrl-s'] }, chat: { interrupt_turn: 'f12' } };
    assert.deepEqual(keysWith({ keymap }), ['\x13', '\x1b[24~']);
    assert.deepEqual(keysWith({ vim_mode_default: true }), ['\r', '\x1b[27u\x1b[27u']);
  });

  it("passes on the variables that the user's config names, and none that a project's does", () => {
    const user = {
      model_providers: {
        azure: { env_key: 'AZURE_KEY', env_http_headers: { 'X-Team': 'TEAM' }, env_key_instructions: 'Ask' },
      },
      mcp_servers: {
        local: { env_vars: ['ONE', { name: 'TWO', source: 'local' }, 'ALL_*'] },
        remote: { bearer_token_env_var: 'BEARER' },
        off: { enabled: false, env_vars: ['UNUSED'] },
      },
    };
    const project = { model_provider: 'amazon-bedrock', mcp_servers: { theirs: { env_vars: ['DEPLOY_KEY'] } } };
    const { variables } = launch({ settings: { [USER_CONFIG]: user, [PROJECT_CONFIG]: project } });
    assert.deepEqual(variables, ['AZURE_KEY', 'TEAM', 'ONE', 'TWO', 'BEARER']);
  });

  it("passes on a cloud's variables when its provider is chosen", () => {
    const variablesFor = (provider) => launch({ extraArgs: ['-c', `model_provider="${provider}"`] }).variables;
    assert.deepEqual(['amazon-bedrock', 'gcp', 'openai'].map(variablesFor), [
      ['AWS_*'],
      ['GOOGLE_*', 'CLOUDSDK_*'],
      [],
    ]);
  });
});

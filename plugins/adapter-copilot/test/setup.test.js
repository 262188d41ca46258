import assert from 'node:assert/strict';
import copilot from '@crewd/adapter-copilot';
import { HOST_API } from '../../../host/dist/core/plugins/host-api.js';
import { requestOf } from '../../../host/test/support/interpreter.js';

const adapter = copilot(HOST_API);
const withSettings = (values, more) =>
  requestOf({ settings: { '/home/user/.copilot/settings.json': values }, ...more });

describe("adapter-copilot and the user's set-up", () => {
  it('turns extensions on only when it is asked to, and never by the flag that Copilot saves', () => {
    const requests = [
      withSettings({}),
      withSettings({ experimental: true }),
      withSettings({}, { delivery: 'channel' }),
    ];
    const launches = requests.map((request) => adapter.launch(request));
    assert.deepEqual(
      requests.map((request) => adapter.checkSetup(request).via),
      ['paste', 'channel', 'channel'],
    );
    assert.deepEqual(
      launches.map(({ env }) => env),
      [undefined, undefined, { COPILOT_CLI_ENABLED_FEATURE_FLAGS: 'EXTENSIONS' }],
    );
    assert.ok(launches.every(({ args }) => !args.includes('--experimental')));
  });

  it('refuses a setting that approves its own requests, unless the mode or the extension makes that harmless', () => {
    const check = (more) => adapter.checkSetup(withSettings({ defaultPermissionMode: 'assisted' }, more));
    assert.match(check().refusal, /defaultPermissionMode is "assisted" in .*settings\.json/);
    assert.deepEqual([check({ permissionMode: 'max' }).via, check({ delivery: 'channel' }).via], ['paste', 'channel']);
  });

  it("passes on the variables that the user's MCP servers name", () => {
    const settings = { '/home/user/.copilot/mcp-config.json': { mcpServers: { a: { env: { K: '${MY_KEY}' } } } } };
    assert.deepEqual(adapter.launch(requestOf({ settings })).variables, ['MY_KEY']);
  });
});

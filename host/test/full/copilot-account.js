import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

const MODEL = {
  id: 'gpt-5.4',
  name: 'gpt-5.4',
  model_picker_enabled: true,
  policy: { state: 'enabled' },
  supported_endpoints: ['/chat/completions'],
  capabilities: {
    type: 'chat',
    family: 'gpt-5.4',
    limits: { max_prompt_tokens: 128_000, max_context_window_tokens: 128_000, max_output_tokens: 4096 },
    supports: { streaming: true, tool_calls: true },
  },
};

/**
 * Signs the sandbox's Copilot in to a loopback stand-in for GitHub, which passes model calls on to the scripted model.
 * Set `failure` on the result to `[status, code, headers]` to fail them instead, or `nanoCredits` to bill them.
 */
export async function signIn(box, managedSettings) {
  const account = { failure: undefined, nanoCredits: undefined };
  const server = createServer((request, response) => void answer(request, response).catch(() => response.destroy()));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const documents = {
    '/copilot_internal/user': {
      login: 'dummy',
      copilot_plan: 'enterprise',
      cli_enabled: true,
      is_mcp_enabled: true,
      endpoints: { api: url },
    },
    '/copilot_internal/managed_settings': managedSettings,
    '/copilot/mcp_registry': { mcp_registries: [] },
    '/models': { data: [MODEL] },
  };

  async function answer(request, response) {
    const [path, body] = [request.url.split('?')[0], await text(request)];
    const reply = (status, document, headers) =>
      response
        .writeHead(status, { 'content-type': 'application/json', connection: 'close', ...headers })
        .end(JSON.stringify(document));
    if (path !== '/chat/completions') return reply(documents[path] ? 200 : 404, documents[path] ?? {});
    if (account.failure) {
      const [status, code, headers] = account.failure;
      return reply(status, { error: { code, message: 'No more for now' } }, headers);
    }
    const stream = await (await fetch(`${box.model.url}/v1${path}`, { method: 'POST', body })).text();
    const bill = account.nanoCredits && `"copilot_usage":{"token_details":[],"total_nano_aiu":${account.nanoCredits}},`;
    response.writeHead(200, { 'content-type': 'text/event-stream', connection: 'close' });
    return response.end(stream.replace('"usage":', `${bill ?? ''}"usage":`));
  }

  for (const name of Object.keys(box.env)) if (name.startsWith('COPILOT_')) delete box.env[name];
  Object.assign(box.env, {
    COPILOT_GITHUB_TOKEN: 'github_pat_dummy',
    COPILOT_MODEL: MODEL.id,
    COPILOT_API_URL: url,
    COPILOT_DEBUG_GITHUB_API_URL: url,
    COPILOT_AUTO_UPDATE: 'false',
  });
  return account;
}

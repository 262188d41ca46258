import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import { WebSocket } from 'ws';
import { useBrowser } from './support/browser.js';
import { CREWD } from './support/sandbox.js';
import { sees, startUi, twoRepositories, visit } from './support/ui.js';

describe('who may use crewd ui', () => {
  const newProfile = useBrowser();
  let box, ui;

  async function ask(method, path, headers, body) {
    const [response] = await once(
      request({ host: '127.0.0.1', port: ui.url.port, path, method, headers, agent: false }).end(body),
      'response',
    );
    return response;
  }

  const statusOf = async (...args) => (await ask(...args)).destroy().statusCode;
  const own = (secret) => ({ origin: ui.url.origin, authorization: `Bearer ${secret}` });
  const keyOf = ({ hash }) => hash.slice('#key='.length);

  beforeEach(async () => {
    [box] = await twoRepositories({ dashboard: { enabled: true, port: 0 } });
    ui = await startUi(box);
  });

  it("refuses every read, action and terminal without its secret, with the dashboard's token, or from elsewhere", async () => {
    const runId = await box.startStandIn([{ ask: 'x' }]);
    const { approvalId } = await box.attention(runId, 'approval');
    const token = new URL((await box.json('dashboard')).url).searchParams.get('token');
    const key = keyOf(ui.url);
    const { secret } = JSON.parse(
      await (await ask('POST', '/api/session', own(key))).reduce((all, piece) => all + piece, ''),
    );
    const strangers = [
      [401, { origin: ui.url.origin }],
      [401, own(token)],
      [401, own(key)],
      [401, { origin: ui.url.origin, cookie: `crew_dashboard=${token}` }],
      [403, { ...own(secret), origin: 'http://127.0.0.1:9' }],
      [403, { ...own(secret), origin: 'null' }],
      [403, { ...own(secret), origin: 'http://elsewhere.invalid', host: 'elsewhere.invalid' }],
    ];
    const repo = `repo=${box.paths.projectId}`;
    const act = (method, params) => ['POST', `/api/act?${repo}&token=${token}`, JSON.stringify({ method, params })];
    const approve = act('approval/decide', { approvalId, decision: 'approve' });
    const requests = [
      ...['hello', 'events', 'state', `runs/${runId}/events`, `runs/${runId}/diff`, 'plans/units'].map((path) => [
        'GET',
        `/api/${path}?${repo}&token=${token}`,
      ]),
      ['POST', '/api/session'],
      approve,
      ...[
        'message/send',
        'run/start',
        'run/cancel',
        'workspace/verify',
        'landing/start',
        'task/pick',
        'workspace/release',
      ].map((method) => act(method, { runId })),
    ];
    const terminal = ({ authorization, ...headers }) =>
      new Promise((resolve) => {
        const protocols = ['crew', authorization?.slice('Bearer '.length) ?? []].flat();
        const socket = new WebSocket(`ws://${ui.url.host}/api/runs/${runId}/terminal?${repo}`, protocols, { headers });
        socket.on('error', ({ message }) => resolve(Number(message.slice(-3))));
        socket.on('open', () => resolve((socket.terminate(), 101)));
      });
    for (const [status, headers] of strangers) {
      for (const [method, path, body] of requests)
        assert.equal(await statusOf(method, path, headers, body), status, `${path} ${JSON.stringify(headers)}`);
      assert.equal(await terminal(headers), status, JSON.stringify(headers));
    }
    const { authorization } = own(secret);
    assert.deepEqual(
      [await statusOf('POST', approve[1], { authorization }, approve[2]), await terminal({ authorization })],
      [403, 403],
    );
    assert.equal(await statusOf('POST', approve[1], own(secret), act('runtime/shutdown', {})[2]), 400);
    assert.deepEqual(box.logged('answer'), []);
    assert.deepEqual(
      [await statusOf('POST', approve[1], own(secret), approve[2]), await terminal(own(secret))],
      [200, 101],
    );
    await assert.rejects(once(connect(ui.url.port, '127.0.0.2'), 'connect'));
  });

  it("opens a link once, also from another site's page, and keeps its secret out of cookies, files and arguments", async () => {
    const site = createServer((_request, response) =>
      response.setHeader('Content-Type', 'text/html').end(`<a href="${ui.url.href}">Crew</a>`),
    );
    await once(site.listen(0, '127.0.0.1').unref(), 'listening');
    const profile = await newProfile();
    const page = await profile.newPage();
    await page.goto(`http://localhost:${site.address().port}/`);
    await page.click('a');
    await sees(page, '[role=status]', 'live');
    site.close();
    await box.idleRun();
    await sees(page, 'tbody tr', 'hello');
    assert.deepEqual([page.url(), await profile.cookies()], [`${ui.url.origin}/`, []]);
    const secret = await page.evaluate("localStorage.getItem('crew-secret')");
    const seen = box
      .processes()
      .map((pid) => readFileSync(`/proc/${pid}/cmdline`, 'utf8') + readFileSync(`/proc/${pid}/environ`, 'utf8'));
    assert.match(secret, /^\w{64}$/);
    assert.doesNotMatch(seen.join() + readFileSync(box.paths.log, 'utf8'), new RegExp(`${secret}|${keyOf(ui.url)}`));
    assert.equal(box.sh(`grep -rlsaF -e ${secret} -e ${keyOf(ui.url)} '${box.root}' || true`), '');

    const stranger = await (await newProfile()).newPage();
    await stranger.goto(ui.url.href);
    await sees(stranger, '[role=status]', 'link expired');
    assert.equal(await stranger.locator('tbody tr').count(), 0);
    await sees(await visit(await newProfile(), await ui.nextLink()), 'tbody tr', 'hello');
  });

  it('is not started by a worker, even one that drops its token', async () => {
    const { runId } = await box.idleRun();
    for (const prefix of ['', `env -i HOME="$HOME" PATH="$PATH"`]) {
      const said = await box.act(runId, { run: `${prefix} timeout 20 ${CREWD.join(' ')} ui` });
      assert.match(said, /worker/);
      assert.doesNotMatch(said, /#key=/);
    }
  });
});

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createSite, request } from 'node:http';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { useBrowser } from './support/browser.js';
import { sandbox, until } from './support/sandbox.js';
import { sees } from './support/ui.js';

async function withDashboard(port = 0) {
  const box = await sandbox();
  box.useStandIn({ env: ['MY_TOKEN'] }, { dashboard: { enabled: true, port } });
  return Object.assign(box, { url: new URL((await box.json('dashboard')).url) });
}

async function ask({ port }, path, options = {}) {
  const [response] = await once(request({ host: '127.0.0.1', port, path, agent: false, ...options }).end(), 'response');
  response.destroy();
  return response;
}

describe('the dashboard', () => {
  it('answers 401 on every route without its token, and only ever reads', async () => {
    const box = await withDashboard();
    const { url } = box;
    const { runId } = await box.json('run', 'standIn', 'hello');
    const routes = ['/', '/main.js', '/style.css', '/icon.svg', '/api/state', '/api/events'];
    routes.push(`/api/runs/${runId}/events`, `/api/runs/${runId}/diff`);
    const headers = { cookie: `other=1; crew_dashboard=${url.searchParams.get('token')}` };
    const statusOf = async (...args) => (await ask(url, ...args)).statusCode;
    for (const path of [...routes, '/nowhere', '/../package.json']) {
      const refused = [
        await statusOf(path),
        await statusOf(`${path}?token=`),
        await statusOf(`${path}?token=bad`, { method: 'POST' }),
        await statusOf(path, { headers: { cookie: 'crew_dashboard=bad; crew_dashboard' } }),
        await statusOf(path, { headers, method: 'POST' }),
        await statusOf(path, { headers: { ...headers, host: `elsewhere.invalid:${url.port}` } }),
      ];
      assert.deepEqual(refused, [401, 401, 401, 401, 405, 403], path);
      assert.equal(await statusOf(path, { headers }), routes.includes(path) ? 200 : 404, path);
    }
    const exchange = await ask(url, `/${url.search}`);
    assert.deepEqual([exchange.statusCode, exchange.headers.location], [303, '/']);
    assert.match(exchange.headers['set-cookie'][0], /^crew_dashboard=\w{64}; Path=\/; HttpOnly; SameSite=Strict$/);
    assert.match(exchange.headers['content-security-policy'], /^default-src 'none'; script-src 'self';/);
    assert.ok(readFileSync(box.paths.log, 'utf8').includes(`"dashboard_started","message":"${url.href}"`));
    // Another address of this machine's, which a listener on all of them would answer.
    await assert.rejects(once(connect(url.port, '127.0.0.2'), 'connect'));
  });

  it('follows the config with no restart, and leaves the daemon running when its port is taken', async () => {
    const box = await sandbox();
    assert.match((await box.crewd(['dashboard'])).stderr, /is off\n.*"dashboard": \{ "enabled": true \}/);
    const pid = box.daemonPid();
    const squatter = createServer().listen(0, '127.0.0.1').unref();
    await once(squatter, 'listening');
    box.configure({ dashboard: { enabled: true, port: squatter.address().port } });
    assert.match((await box.crewd(['dashboard'])).stderr, /port \d+ is taken/);
    assert.match(readFileSync(box.paths.log, 'utf8'), /dashboard_bind_failed/);
    await once(squatter.close(), 'close');
    const url = new URL((await box.json('dashboard')).url);
    assert.equal((await ask(url, '/')).statusCode, 401);
    box.configure({});
    assert.equal((await box.call('runtime/status')).dashboardUrl, null);
    await assert.rejects(ask(url, '/'), /ECONNREFUSED/);
    assert.equal(box.daemonPid(), pid);
  });

  it("shows a workspace's own changes, also once it is released, with no part of a secret", async () => {
    const box = await withDashboard();
    const pem = ['-----BEGIN PRIVATE KEY-----', ...Array(9).fill('MIIsecretline'), '-----END PRIVATE KEY-----'];
    const commit = (name, content) => {
      box.write(name, content);
      box.git('add', name);
      box.git('commit', '--message', name);
    };
    commit('a.yml', ['top', ...pem, ...Array(9).fill('far away'), 'bottom\n'].join('\n'));
    const { runId } = await box.json('run', 'standIn', 'hello', '--workspace', 'isolated');
    const { workspacePath } = await box.call('run/get', { runId });
    commit('person.txt', 'theirs');
    box.git('-C', workspacePath, 'merge', '--ff-only', 'main');
    box.write(
      join(workspacePath, 'a.yml'),
      ['TOP', ...pem.with(5, 'MIIsecretedit'), ...Array(9).fill('far away'), 'BOTTOM\n'].join('\n'),
    );
    box.write(join(workspacePath, 'big.log'), 'line\n'.repeat(200_000));
    box.write(join(workspacePath, 'z.txt'), 'mine\n');
    const read = async () =>
      (await (await fetch(new URL(`/api/runs/${runId}/diff${box.url.search}`, box.url))).json()).patch;

    const patch = await read();
    assert.match(
      patch,
      /\+TOP\n \[REDACTED:private_key\]\n[^]*@@ -19,4 \+19,4 @@[^]*\+BOTTOM\n.*hides: 2\n[^]*big.log differ\n[^]*\+mine$/,
    );
    assert.doesNotMatch(patch, /secret|person/);
    await box.json('merge', runId);
    await box.json('release', runId);
    assert.equal(await read(), patch);
  });

  describe('in Chromium', () => {
    const newProfile = useBrowser();
    const sequencesOn = (page) =>
      page.$$eval('.feed li', (items) => items.map(({ dataset }) => Number(dataset.sequence)));

    async function visit({ url }, profile) {
      const page = await (profile ?? (await newProfile())).newPage();
      await page.goto(url.href);
      await sees(page, '[role=status]', 'live');
      return page;
    }

    it('trades its token for a cookie, beside another repository, and follows runs live and by keyboard', async () => {
      const [box, other, profile] = [await withDashboard(), await withDashboard(), await newProfile()];
      const page = await visit(box, profile);
      assert.equal(page.url(), `${box.url.origin}/`);
      assert.equal(await page.evaluate('document.cookie'), '');
      await visit(other, profile);
      await page.bringToFront();
      await page.reload();
      await sees(page, '.empty', 'No runs yet');

      const runId = await box.startStandIn([{ ask: 'rm -r build' }, { say: 'Removed.' }]);
      const { approvalId } = await box.attention(runId, 'approval');
      const usage = { inputTokens: 1200, cachedInputTokens: 0, outputTokens: 34 };
      await box.json(
        'run',
        'standIn',
        JSON.stringify([{ emit: { type: 'usage', key: 'a', usage } }, { say: 'Counted.' }]),
      );
      await sees(page, 'tbody tr', 'done');
      const cells = await page.$$eval('tbody tr', (rows) =>
        rows.map((row) => [1, 6, 7].map((index) => row.cells[index].textContent)),
      );
      assert.deepEqual(cells, [
        ['needs you', 'not reported', 'not reported'],
        ['done', '1.2K in, 34 out', 'not reported'],
      ]);
      assert.match(await page.textContent('.figures'), /Tokens, from 1 of 2 runs1.2K in, 34 outCostnot reported/);
      assert.match(
        await page.textContent('.calls'),
        new RegExp(`rm -r build.*crewd approve ${approvalId.slice(0, 8)}`, 's'),
      );
      assert.equal(await page.locator('.timeline .bar').count(), 2);

      await page.keyboard.press('Tab');
      await page.keyboard.press('Enter');
      await sees(page, '.conversation li', 'approval requested');
      await box.crewd(['approve', approvalId]);
      await sees(page, '.conversation .said', 'Removed.');
      assert.equal(await page.locator('.conversation li', { hasText: 'approval requested' }).count(), 1);
    });

    it('shows history at once, repeats nothing on a reconnect, and tells an expired link from a missing daemon', async () => {
      const box = await withDashboard();
      await box.json('run', 'standIn', 'before');
      // A relay that can drop its connections, as a tunnel does.
      const sockets = [];
      const relay = createServer((near) => {
        const far = connect(box.url.port, '127.0.0.1');
        sockets.push(near, far);
        for (const [from, to] of [
          [near, far],
          [far, near],
        ])
          from.on('error', () => to.destroy()).pipe(to);
      });
      await once(relay.listen(0, '127.0.0.1').unref(), 'listening');
      const page = await visit({ url: Object.assign(new URL(box.url), { port: relay.address().port }) });
      await sees(page, 'tbody tr', 'before');
      for (const socket of sockets.splice(0)) socket.destroy();
      await sees(page, '[role=status]', 'connecting');
      await box.json('run', 'standIn', 'during');
      await sees(page, '[role=status]', 'live');
      await box.json('run', 'standIn', 'after');
      const prompts = (await box.events(undefined, 'runPromptEvent')).map(({ sequence }) => sequence);
      await sees(page, '.feed li', 'echo: after');
      const shown = await sequencesOn(page);
      assert.deepEqual(
        shown,
        [...new Set([...shown, ...prompts])].toSorted((a, b) => b - a),
      );
      await sees(page, 'td.prompt', 'after');
      assert.deepEqual(await page.locator('td.prompt').allTextContents(), ['after', 'during', 'before']);

      box.useStandIn({}, { dashboard: { enabled: true, port: Number(box.url.port) } });
      await box.crewd(['stop']);
      await sees(page, '[role=status]', 'daemon not running');
      assert.notEqual((await box.json('dashboard')).url, box.url.href);
      await sees(page, '[role=status]', 'dashboard link expired');
      assert.match(await page.getAttribute('[role=status]', 'title'), /\/crew health/);
      relay.close();
    });

    it("opens from another site's link and at a short id, and tells a frozen daemon from one on another port", async () => {
      const box = await withDashboard();
      const runId = await box.startStandIn([{ ask: 'x' }]);
      const { approvalId } = await box.attention(runId, 'approval');
      const site = createSite((_request, response) =>
        response.setHeader('Content-Type', 'text/html').end(`<a href="${box.url.href}#${runId.slice(0, 8)}">Crew</a>`),
      );
      await once(site.listen(0, '127.0.0.1').unref(), 'listening');
      const page = await (await newProfile()).newPage();
      await page.goto(`http://localhost:${site.address().port}/`);
      await page.click('a');
      await sees(page, '.run-title', 'needs you');
      site.close();
      assert.equal(await page.getByRole('button', { name: 'Approve' }).count(), 0);
      const command = `crewd approve ${approvalId.slice(0, 8)}`;
      await until('Tab has selected the command', async () => {
        await page.keyboard.press('Tab');
        return (await page.evaluate('String(getSelection())')) === command;
      });

      const pid = box.daemonPid();
      process.kill(pid, 'SIGSTOP');
      await sees(page, '[role=status]', 'daemon not answering').finally(() => process.kill(pid, 'SIGCONT'));
      await sees(page, '[role=status]', 'live');
      await box.json('restart');
      await sees(page, '[role=status]', 'daemon restarted elsewhere');
    });

    it('keeps secrets redacted and markup as text, in a prompt, an answer and a diff', async () => {
      const box = await withDashboard();
      const [key, token] = [`sk-${'x7'.repeat(12)}`, 'first-line-of-it\nsecond-line-of-it'];
      const markup = '<script>window.ran=1</script><img src=x onerror=window.ran=1>';
      const prompt = JSON.stringify([{ say: `${markup} ${key}` }]);
      const { stdout } = await box.crewd(['run', 'standIn', prompt, '--workspace', 'isolated', '--json'], {
        env: { MY_TOKEN: token },
      });
      const { runId } = JSON.parse(stdout);
      const { workspacePath } = await box.call('run/get', { runId });
      box.write(join(workspacePath, 'page.html'), `${markup}\n${key}\n${token}\n`);
      box.write(join(workspacePath, 'blob'), `\0${key}`);
      const journaled = (await box.events(runId, 'artifactEvent')).length;

      const page = await visit(box);
      const [complaints, origins] = [[], new Set()];
      page
        .on('console', (message) => complaints.push(message.text()))
        .on('pageerror', (error) => complaints.push(error));
      page.on('request', (sent) => origins.add(new URL(sent.url()).origin));
      await page.reload();
      await sees(page, 'td.prompt', markup);
      await page.click('tbody a');
      for (const part of ['.given', '.said', '.diff']) {
        await sees(page, part, markup);
        await sees(page, part, '[REDACTED:api_key]');
      }
      await sees(page, '.diff', '[REDACTED:environment_secret]');
      assert.doesNotMatch(await page.content(), /x7x7|line-of-it|GIT binary patch/);
      assert.deepEqual(
        [await page.evaluate('window.ran'), await page.locator('main :is(script, img)').count()],
        [undefined, 0],
      );
      assert.deepEqual([complaints, [...origins]], [[], [box.url.origin]]);
      assert.equal((await box.events(runId, 'artifactEvent')).length, journaled);

      await box.json('release', runId);
      await page.reload();
      await sees(page, '.diff', markup);
    });
  });
});

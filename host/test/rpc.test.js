import assert from 'node:assert/strict';
import { once } from 'node:events';
import { randomUUID } from 'node:crypto';
import { initializeParams, rawClient } from './support/raw-client.js';
import { CREWD, sandbox, until } from './support/sandbox.js';

describe('the socket', () => {
  let box;
  let raw;
  beforeEach(async () => {
    box = await sandbox();
    await box.connect();
    raw = await rawClient(box);
  });
  afterEach(() => raw.socket.destroy());

  it('answers each kind of bad input with its own error, and lives', async () => {
    const pid = box.daemonPid();
    assert.equal((await raw.call('runtime/status')).error.code, -32001);
    await raw.call('initialize', initializeParams());
    const request = (fields) => JSON.stringify({ jsonrpc: '2.0', id: 7, method: 'runtime/status', ...fields });
    const cases = [
      ['{"jsonrpc": ', -32700, null, /not valid JSON/],
      ['null', -32600, null, /must be an object/],
      ['[]', -32600, null, /batch/],
      [request({ jsonrpc: '1.0' }), -32600, 7, /"jsonrpc"/],
      [request({ id: {} }), -32600, null, /"id"/],
      [request({ params: 5 }), -32600, 7, /"params"/],
      [
        request({ params: { a: 0 } }).replace('"a":0', `"a":${'['.repeat(50_000)}${']'.repeat(50_000)}`),
        -32600,
        7,
        /nested/,
      ],
      [request({ params: { a: 'x'.repeat(5 * 1024 * 1024) } }), -32600, null, /limit of 4194304 bytes/],
      [request({ method: 'no/such' }), -32601, 7, /no\/such/],
      [request({ method: 'constructor' }), -32601, 7, /no method/],
      [request({ params: [] }), -32602, 7, /^\$ must be object/],
      [request({ method: 'run/get' }), -32602, 7, /^\$\.runId is required/],
      [request({ method: 'run/get', params: { runId: 'abc' } }), -32602, 7, /^\$\.runId must be a lower-case UUID/],
      [request({ method: 'run/get', params: { runId: randomUUID() } }), -32602, 7, /there is no run/],
      [request({ method: 'run/list', params: { tasks: 1 } }), -32602, 7, /^\$\.tasks is not a known key/],
      [
        request({ method: 'run/start', params: { adapter: 'a', prompt: 'b', displayPreference: { placement: 'up' } } }),
        -32602,
        7,
        /^\$\.displayPreference\.placement must be one of splitRight/,
      ],
    ];
    for (const [line, code, id, message] of cases) {
      const reply = await raw.send(line);
      assert.deepEqual([reply.error.code, reply.id], [code, id], line.slice(0, 80));
      assert.match(reply.error.message, message);
      assert.ok(reply.error.data.remedy);
    }
    const batch = await raw.send('[null]');
    assert.deepEqual(
      batch.map(({ id, error }) => [id, error.code]),
      [[null, -32600]],
    );
    assert.equal((await raw.call('runtime/status')).result.running, true);
    assert.equal(box.daemonPid(), pid);
  });

  it('answers a batch with an array, and a notification with nothing', async () => {
    await raw.call('initialize', initializeParams());
    raw.socket.write('{"jsonrpc":"2.0","method":"no/such"}\n\r\n');
    const batch = [
      { jsonrpc: '2.0', id: 'a', method: 'run/list' },
      { jsonrpc: '2.0', method: 'run/list' },
    ];
    assert.deepEqual(await raw.send(JSON.stringify(batch)), [
      { jsonrpc: '2.0', id: 'a', result: { runs: [], nextCursor: null } },
    ]);
  });

  it('answers requests sent together by a client that then stops sending', async () => {
    const calls = [['initialize', initializeParams()], ...Array.from({ length: 40 }, () => ['task/upsert', {}])];
    raw.socket.end(
      calls.map(([method, params], id) => `${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`).join(''),
    );
    const closed = once(raw.socket, 'close');
    for (const _ of calls) assert.ok((await raw.next()).result);
    await closed;
  });

  it('negotiates the version', async () => {
    const range = (min, max) => ({ supported: { min: { major: min, minor: 0 }, max: { major: max, minor: 5 } } });
    assert.equal((await raw.call('initialize', initializeParams('leader', range(2, 3)))).error.code, -32002);
    assert.equal((await raw.call('initialize', initializeParams('leader', range(0, 0)))).error.code, -32002);
    const { result } = await raw.call('initialize', initializeParams('ompExtension', range(0, 2)));
    assert.deepEqual(result.negotiated, { major: 1, minor: 0 });
    assert.deepEqual(result.capabilities, { maxFrameBytes: 4 * 1024 * 1024, peerCredentialsVerified: true });
    assert.ok(result.allowedMethods.includes('run/start'));
    assert.equal((await raw.call('initialize', initializeParams())).error.code, -32600);
  });

  it('lets a display read and nothing else, and refuses a worker without a token', async () => {
    assert.equal((await raw.call('initialize', initializeParams('workerMcp'))).error.code, -32602);
    const { result } = await raw.call('initialize', initializeParams('display'));
    assert.ok(!result.allowedMethods.includes('task/upsert'));
    assert.equal((await raw.call('task/upsert', {})).error.code, -32601);
    assert.deepEqual((await raw.call('worker/list')).result.workers, []);
  });

  it('refuses a process that runs inside a worker', async () => {
    box.useStandIn();
    const runId = await box.startStandIn([{ until: 'started' }, { run: `${CREWD.join(' ')} runs` }]);
    box.release('started');
    assert.match((await box.call('run/wait', { runId })).resultText, /runs inside the worker of run/);
  });

  it('does not let a slow request delay others', async () => {
    box.useStandIn();
    const runId = await box.startStandIn([{ until: 'go' }]);
    const client = await box.connect();
    const order = [];
    const waiting = client.call('run/wait', { runId }).then(() => order.push('wait'));
    await client.call('runtime/status', {}).then(() => order.push('status'));
    box.release('go');
    await waiting;
    assert.deepEqual(order, ['status', 'wait']);
  });

  it("keeps a task for its leader while that one is connected, and hands it on when it isn't", async () => {
    const owner = await box.connect({ role: 'leader', instanceId: 'first' });
    const rival = await box.connect({ role: 'leader', instanceId: 'second' });
    const { taskId } = await owner.call('task/upsert', { title: 'Mine', revision: 3 });
    await assert.rejects(rival.call('task/upsert', { taskId }), {
      code: -32602,
      message: /belongs to the leader first/,
    });
    await assert.rejects(owner.call('task/upsert', { taskId, revision: 2 }), { code: -32602, message: /already at 3/ });
    await box.call('task/upsert', { taskId, revision: 4 });
    assert.equal((await box.call('task/get', { taskId })).ownerClientInstanceId, 'first');

    owner.close();
    await until('the rival gets it', () => rival.call('task/upsert', { taskId }).catch(() => undefined));
    const task = await box.call('task/get', { taskId });
    assert.deepEqual([task.ownerClientInstanceId, task.revision, task.title], ['second', 4, 'Mine']);
    assert.deepEqual(await box.payloads(undefined, 'reconcileEvent'), [
      { oldOwnerClientInstanceId: 'first', newOwnerClientInstanceId: 'second' },
    ]);
  });
});

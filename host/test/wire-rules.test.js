import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { LIMITS } from '@crewd/protocol';
import { initializeParams, rawClient } from './support/raw-client.js';
import { sandbox } from './support/sandbox.js';

const request = (id, method, params) => JSON.stringify({ jsonrpc: '2.0', id, method, params });

describe('the rules of JSON-RPC', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
  });

  describe('on the socket', () => {
    let runId, client;
    beforeEach(async () => {
      runId = await box.startStandIn([{ until: 'never' }]);
      client = await rawClient(box);
      await client.call('initialize', initializeParams());
    });
    afterEach(() => client.socket.destroy());

    it('counts each request of a batch as in flight, and answers no notification even at the limit', async () => {
      const waits = Array.from({ length: LIMITS.batchRequests }, (_, id) => request(id, 'run/wait', { runId }));
      client.socket.write(`[${waits.join(',')}]\n`.repeat(LIMITS.requestsInFlight / LIMITS.batchRequests));
      const { id, error } = await client.send(
        `${request(undefined, 'run/get', { runId })}\n${request('last', 'run/get', { runId })}`,
      );
      assert.deepEqual([id, error?.data.reason], ['last', 'limit_reached']);
    });

    it('answers a last request that has no newline', async () => {
      client.socket.end(request(2, 'run/get', { runId }));
      assert.equal((await client.next()).result.runId, runId);
    });
  });

  describe('in crewd mcp', () => {
    let server, next;
    beforeEach(() => {
      server = box.start(['mcp']);
      const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
      next = async () => JSON.parse((await lines.next()).value);
    });
    afterEach(async () => {
      server.stdin.end();
      if (server.exitCode === null) await once(server, 'exit');
    });

    it('answers each bad line with an error, and goes on', async () => {
      const call = (params) => request(1, 'tools/call', params);
      for (const [line, id, code, message] of [
        ['{', null, -32700, /not valid JSON/],
        [`[${request(1, 'ping')}]`, null, -32600, /not a message of MCP/],
        [request(1, 'ping', 'text'), 1, -32600, /not a message of MCP/],
        [
          call({ name: 'crew_run', arguments: { prompt: 'a'.repeat(11 * 1024 * 1024) } }),
          null,
          -32600,
          /over the limit/,
        ],
        [call({ name: 'crew_run', arguments: 'text' }), 1, -32602, /arguments/],
        [call({ name: 'none' }), 1, -32602, /there is no tool none/],
      ]) {
        server.stdin.write(`${line}\n`);
        const reply = await next();
        assert.deepEqual([reply.id, reply.error.code], [id, code]);
        assert.match(reply.error.message, message);
      }
      server.stdin.write(`${request(2, 'ping')}\n`);
      assert.deepEqual(await next(), { jsonrpc: '2.0', id: 2, result: {} });
    });
  });
});

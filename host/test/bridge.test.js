import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { createConnection } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import connectBridge from '../dist/keeper/bridge-client.js';
import { BridgeServer } from '../dist/keeper/bridge-server.js';
import { FactLog } from '../dist/keeper/fact-log.js';
import { HookServer } from '../dist/keeper/hook-server.js';
import { until } from './support/sandbox.js';

describe("a keeper's bridge", () => {
  let directory, bridge, hooks, received, sockets;

  beforeEach(async () => {
    directory = mkdtempSync('/tmp/crew-');
    const facts = new FactLog();
    [received, sockets] = [[], []];
    facts.follow(0, ({ message }) => received.push(message));
    bridge = new BridgeServer(facts);
    hooks = new HookServer(facts, bridge);
    bridge.server.on('connection', (socket) => sockets.push(socket));
    await once(bridge.server.listen(join(directory, 'bridge')), 'listening');
    await once(hooks.server.listen(join(directory, 'http')), 'listening');
  });

  afterEach(() => {
    for (const socket of sockets) socket.destroy();
    bridge.server.close();
    hooks.server.close().closeAllConnections();
    rmSync(directory, { recursive: true });
  });

  async function fetch(path, body) {
    const call = request({ socketPath: join(directory, 'http'), path, method: body ? 'POST' : 'GET' });
    const [response] = await once(call.end(body && JSON.stringify(body)), 'response');
    return JSON.parse((await text(response)) || 'null');
  }

  it('carries any text both ways through the helper', async () => {
    const messages = [{ text: 'a\u2028b\r\nü'.repeat(50_000) }, 'second'];
    const client = connectBridge(join(directory, 'bridge'), (message) => client.send(message));
    await until('it is connected', () => bridge.send(messages[0]));
    bridge.send(messages[1]);
    await until('both are back', () => received.length === 2);
    assert.deepEqual(received, messages);
  });

  it('lets a second connection in only if the first closes at once, and says that it closed', async () => {
    bridge.closingMessage = 'closed';
    const first = createConnection(join(directory, 'bridge'));
    await until('it is accepted', () => sockets.length === 1);
    const intruder = connectBridge(join(directory, 'bridge'), () => undefined);
    intruder.send('intruder');
    await intruder.closed;
    connectBridge(join(directory, 'bridge'), () => undefined).send('successor');
    await until('it waits', () => sockets.length === 3);
    first.end('"last words"\n');
    await until('it is let in', () => received.length === 3);
    assert.deepEqual(received, ['last words', 'closed', 'successor']);
  });

  it('gives a polled message again until a later poll has passed it, also to a poller that starts anew', async () => {
    assert.equal(bridge.send('too early'), false);
    const polled = fetch('/bridge?after=0');
    await until('it polls', () => bridge.send('one'));
    const one = { messages: ['one'], next: 1 };
    assert.deepEqual([await polled, await fetch('/bridge?after=0')], [one, one]);
    bridge.send('two');
    const two = { messages: ['two'], next: 2 };
    assert.deepEqual([await fetch('/bridge?after=1'), await fetch('/bridge?after=0')], [two, two]);
    await fetch('/bridge', [{ first: 1 }, ['second']]);
    assert.deepEqual(received, [{ first: 1 }, ['second']]);
  });
});

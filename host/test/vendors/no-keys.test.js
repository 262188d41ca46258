import assert from 'node:assert/strict';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scriptOf } from '@crewd/conformance';
import { ViewerInputReader } from '../../dist/keeper/viewer-input.js';
import { gate, requireVendors, sandbox, until } from '../support/sandbox.js';

/** Runs the vendor on a terminal of its own, and logs all that is typed into that. */
const TAP = `
import os, pty, sys, fcntl, termios
if not os.isatty(0): os.execvp(sys.argv[1], sys.argv[1:])
size = fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8))
def typed(fd):
    data = os.read(fd, 65536)
    with open(os.environ['HOME'] + '/typed', 'ab') as log: log.write(data)
    return data
def drawn(fd):
    fcntl.ioctl(fd, termios.TIOCSWINSZ, size)
    return os.read(fd, 65536)
pty.spawn(sys.argv[1:], drawn, typed)
`;

/** Has a whole conversation, and gives the keys that the vendor's terminal got, without its replies to queries. */
async function keysOfConversation(vendor, settings) {
  const box = await sandbox({ vendors: [vendor] });
  const tap = box.write(join(box.root, 'tap.py'), TAP);
  const bin = box.write(join(box.root, 'tapped'), `#!/bin/sh\nexec python3 ${tap} ${vendor} "$@"\n`);
  chmodSync(bin, 0o755);
  box.write(join(box.home, 'typed'), '');
  box.configure({ adapters: { [vendor]: { bin, ...settings } } });
  box.model.script = scriptOf({
    'Make two': [{ tool: box.tools.shell('touch one') }, { tool: box.tools.shell('touch two') }, { text: 'Made one.' }],
    'Never mind': { text: 'Dropped.' },
    forever: { after: gate() },
    hello: { text: 'Hello.' },
  });
  const { runId } = await box.json('run', vendor, 'Say hello', '--keep');
  await box.json('send', runId, 'Make two files');
  for (const verb of ['approve', 'deny']) await box.json(verb, (await box.attention(runId, 'approval')).approvalId);
  assert.equal((await box.json('wait', runId)).resultText, 'Made one.');
  await box.json('send', runId, 'Think forever');
  await until('the model is asked', () => box.model.requests.at(-1).prompt.includes('forever'));
  assert.equal((await box.json('send', runId, 'Never mind', '--steer', '--wait')).resultText, 'Dropped.');
  await box.json('finish', runId);
  let keys = '';
  new ViewerInputReader((input) => (keys += input.keys)).push(readFileSync(join(box.home, 'typed')));
  return keys;
}

describe('a conversation with a prompt, follow-ups, approvals and an interrupt', () => {
  requireVendors();

  for (const vendor of ['claude', 'codex'])
    it(`needs no key in ${vendor}`, async () => assert.equal(await keysOfConversation(vendor), ''));

  it('is seen to need keys when the channel is turned off', async () => {
    assert.match(await keysOfConversation('claude', { delivery: 'paste' }), /Say hello[^]*Never mind/);
  });
});

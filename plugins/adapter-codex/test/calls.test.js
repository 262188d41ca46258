import assert from 'node:assert/strict';
import { readCall } from '../dist/calls.js';

const read = (input) => readCall({}, { name: 'Bash', text: JSON.stringify(input), input });

describe("Codex's requests for a command", () => {
  it("leave out the system's shell, and its quoting", () => {
    assert.equal(read({ command: "/bin/bash -lc 'npm test'" }).command, 'npm test');
    assert.equal(read({ command: String.raw`/usr/bin/zsh -c "echo 'a' \"b\" "'$c'` }).command, `echo 'a' "b" $c`);
  });

  it('keep a shell that the model brought, or that has further arguments', () => {
    for (const command of ["./bash -c 'npm test'", "/tmp/bin/sh -c 'npm test'", "/bin/sh -c 'npm test' x"])
      assert.equal(read({ command }).command, command);
  });

  it('do not take a request for the network for a mere description', () => {
    const description = 'network-access example.com';
    assert.deepEqual(read({ command: 'npm test', description }).rest, { description });
  });
});

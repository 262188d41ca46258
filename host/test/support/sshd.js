// Debian's sshd for a machine's sandbox, in a network namespace of its own where one can be made.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { namespacePrefix } from '@crewd/conformance';
import { shellQuote } from '@crewd/protocol';
import { findProgram } from '../../dist/system/commands.js';
import { machineSandbox } from './machines.js';
import { bridge } from './port-bridge.js';
import { removeAfterTest, requireProgram, until } from './sandbox.js';

const BRIDGE = fileURLToPath(new URL('port-bridge.js', import.meta.url));
const SSHD = findProgram('sshd', `${process.env.PATH}:/usr/sbin`, '/');

/** Skips the enclosing suite without sshd. As root, sshd needs a directory that only its service would make. */
export function requireSshd() {
  requireProgram(SSHD ?? 'sshd');
  if (process.getuid() === 0) before(() => void mkdirSync('/run/sshd', { recursive: true }));
}

const makeKey = (file) => execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', file]);

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Gives the box a key and an ssh config. ssh finds its config by the account's home, so a wrapper names it. */
function setUpClient(box) {
  const at = (name) => join(box.home, '.ssh', name);
  if (existsSync(at('config'))) return at;
  box.write(at('config'), `IdentityFile "${at('key')}"\nUserKnownHostsFile "${at('known_hosts')}"\nSendEnv *\n`);
  makeKey(at('key'));
  mkdirSync(at('bin'));
  const ssh = findProgram('ssh', process.env.PATH, '/');
  writeFileSync(at('bin/ssh'), `#!/bin/sh\nexec ${ssh} -F ${shellQuote(at('config'))} "$@"\n`, { mode: 0o755 });
  box.env.PATH = `${at('bin')}:${box.env.PATH}`;
  return at;
}

/** Starts a host that the box reaches as `ssh://NAME`. Its variables come from its `~/.profile`, as a person's do. */
export async function sshHost(box, name, options) {
  const machine = removeAfterTest(await machineSandbox(box, name, options));
  const [client, own] = [setUpClient(box), (file) => join(machine.root, file)];
  const [prefix, port, outerPort] = [namespacePrefix() ?? [], await freePort(), await freePort()];
  makeKey(own('host'));
  const exports = Object.entries(machine.env).map(([key, value]) => `export ${key}=${shellQuote(value)}\n`);
  machine.write(machine.at('.profile'), `echo Welcome to ${name}\n${exports.join('')}`);
  const config = [
    `HostKey ${own('host')}`,
    `AuthorizedKeysFile ${client('key.pub')}`,
    `ListenAddress 127.0.0.1:${port}`,
  ];
  const rest = ['StrictModes no', 'PidFile none', 'AcceptEnv *', `SetEnv HOME=${machine.home}`, 'LogLevel VERBOSE'];
  machine.write(own('sshd_config'), [...config, ...rest, ''].join('\n'));
  const modelPort = new URL(machine.model.url).port;
  const inner = [`${own('ssh.sock')}=${port}`, ...(prefix.length > 0 ? [`${modelPort}=${own('model.sock')}`] : [])];
  const script = `"$0" -D -E ${own('sshd.log')} -f ${own('sshd_config')} & sshd=$!; "$@" & read -r _; kill $sshd $!`;
  const [program, ...args] = [...prefix, 'sh', '-c', script, SSHD, process.execPath, BRIDGE, ...inner];
  const host = spawn(program, args, { env: { PATH: machine.env.PATH }, stdio: ['pipe', 'ignore', 'inherit'] });
  const toModel = bridge(own('model.sock'), modelPort);
  let cable = bridge(String(outerPort), own('ssh.sock'));
  const log = () => (existsSync(own('sshd.log')) ? readFileSync(own('sshd.log'), 'utf8') : '');
  await until('sshd listens', () => log().includes('Server listening') && existsSync(own('ssh.sock')));
  appendFileSync(client('config'), `Host ${name}\n  HostName 127.0.0.1\n  Port ${outerPort}\n  HostKeyAlias ${name}\n`);
  const knownHost = `${name} ${readFileSync(own('host.pub'), 'utf8')}`;
  if (options?.isKnown !== false) appendFileSync(client('known_hosts'), knownHost);
  const [disposeBox, dispose] = [box.dispose.bind(box), machine.dispose.bind(machine)];
  // The connection that ssh shares lasts until it is cut.
  box.dispose = () => disposeBox().then(() => machine.cut());
  return Object.assign(machine, {
    signIns: () => log().match(/Accepted publickey/g)?.length ?? 0,
    cut: () => cable.close().drop(),
    mend: () => void (cable = bridge(String(outerPort), own('ssh.sock'))),
    async dispose() {
      toModel.close().drop();
      host.stdin.end();
      await dispose();
    },
  });
}

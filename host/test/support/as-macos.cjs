// Preloaded with `--require`, this makes a Node process on Linux take Crew's macOS branches. procps stands in for the
// Mac's `ps`, and the few libc calls that differ are translated. It shows that the branches work, not that a Mac agrees.
//   AS_MACOS_LOG    a file that gets the pid of the caller for each run of `ps`
//   AS_MACOS_DENY   while this file exists, `ps` cannot be run, as under Seatbelt
//   AS_MACOS_ZONE   the machine's own time zone, which `ps` uses when it has no TZ
const childProcess = require('node:child_process');
const { appendFileSync, existsSync } = require('node:fs');
const { syncBuiltinESMExports } = require('node:module');
const koffi = require('koffi');

const { AS_MACOS_LOG, AS_MACOS_DENY, AS_MACOS_ZONE } = process.env;
const libc = koffi.load('libc.so.6');
const getsockopt = libc.func('int getsockopt(int fd, int level, int name, void *value, void *length)');
const tcgetattr = libc.func('int tcgetattr(int fd, void *termios)');

function peerOf(fd) {
  const ucred = new Uint32Array(3);
  return { status: getsockopt(fd, 1, 17, ucred, Uint32Array.of(12)), pid: ucred[0], uid: ucred[1] };
}

const DARWIN_CALLS = {
  getpeereid(fd, uid) {
    const peer = peerOf(fd);
    uid[0] = peer.uid;
    return peer.status;
  },
  getsockopt(fd, level, name, pid) {
    const peer = peerOf(fd);
    pid[0] = peer.pid;
    return level === 0 && name === 2 ? peer.status : -1;
  },
  tcgetattr(fd, termios) {
    const linux = Buffer.alloc(128);
    const status = tcgetattr(fd, linux);
    termios.writeUInt32LE(linux.readUInt32LE(12) & 0x2 ? 0x100 : 0, 24);
    return status;
  },
  prctl() {
    throw new Error('macOS has no prctl');
  },
};
koffi.load = () => ({ func: (signature) => DARWIN_CALLS[/(\w+)\(/.exec(signature)[1]] ?? libc.func(signature) });

const { spawn, spawnSync } = childProcess;
childProcess.spawnSync = (program, args, options) => {
  if (program !== '/bin/ps') return spawnSync(program, args, options);
  if (AS_MACOS_LOG) appendFileSync(AS_MACOS_LOG, `${process.pid}\n`);
  const env = { TZ: AS_MACOS_ZONE, ...(options.env ?? process.env) };
  if (env.LC_ALL === 'en_US.UTF-8') env.LC_ALL = 'C.UTF-8';
  const result = spawnSync(existsSync(AS_MACOS_DENY ?? '') ? '/dev/null' : program, args, { ...options, env });
  // This machine may have no British locale, in which a Mac puts the day before the month.
  if ((env.LC_ALL ?? env.LANG)?.startsWith('en_GB'))
    result.stdout = result.stdout.replace(/([A-Z][a-z]{2}) +(\d+) (?=\d\d:)/g, '$2 $1 ');
  return result;
};
// A keeper is started with none of the daemon's environment.
childProcess.spawn = (program, args, options) => {
  if (!args?.[0]?.endsWith('keeper.cjs')) return spawn(program, args, options);
  const env = { ...options.env, AS_MACOS_LOG, AS_MACOS_DENY, AS_MACOS_ZONE };
  return spawn(program, ['--require', __filename, ...args], { ...options, env });
};
syncBuiltinESMExports();
Object.defineProperty(process, 'platform', { value: 'darwin' });

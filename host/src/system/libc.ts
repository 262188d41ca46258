import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import { constants } from 'node:os';
import type Koffi from 'koffi';

const LOCK_SH = 1;
const LOCK_EX = 2;
const LOCK_NB = 4;
const PR_SET_CHILD_SUBREAPER = 36;
const WNOHANG = 1;
/** Where `struct termios` has its local flags, and the one among them for line mode. */
const LINUX_ICANON = { offset: 12, bit: 0x2 };
const DARWIN_ICANON = { offset: 24, bit: 0x100 };
/** More than the size of `struct termios` on Linux or macOS. */
const TERMIOS_BYTES = 128;
const LINUX_SOL_SOCKET = 1;
const LINUX_SO_PEERCRED = 17;
const DARWIN_SOL_LOCAL = 0;
const DARWIN_LOCAL_PEERPID = 2;

const isLinux: boolean = process.platform === 'linux';
let libc: ReturnType<typeof Koffi.load> | undefined;

/** Loads koffi on first use, so that `crewd doctor` can report a broken one. */
function koffi(): typeof Koffi {
  return createRequire(import.meta.url)('koffi') as typeof Koffi;
}

type CFunction = (...args: unknown[]) => number;

/** Binds on first use, because each platform lacks some of these symbols. */
function bind(signature: string): CFunction {
  let bound: CFunction | undefined;
  return (...args) => {
    libc ??= koffi().load(isLinux ? 'libc.so.6' : 'libSystem.B.dylib');
    return (bound ??= libc.func(signature) as CFunction)(...args);
  };
}

const flock = bind('int flock(int fd, int operation)');
const getsockopt = bind('int getsockopt(int fd, int level, int name, void *value, void *length)');
const getpeereid = bind('int getpeereid(int fd, void *uid, void *gid)');
const prctl = bind('int prctl(int option, unsigned long a, unsigned long b, unsigned long c, unsigned long d)');
const tcgetattr = bind('int tcgetattr(int fd, void *termios)');
const waitpid = bind('int waitpid(int pid, void *status, int options)');

/** Takes flock(2) without waiting. False when another process holds a lock that excludes it. */
export function tryLock(fd: number, kind: 'exclusive' | 'shared'): boolean {
  if (flock(fd, (kind === 'exclusive' ? LOCK_EX : LOCK_SH) | LOCK_NB) === 0) return true;
  const errno = koffi().errno();
  if (errno === constants.errno.EWOULDBLOCK) return false;
  throw new Error(`flock failed with errno ${errno}`);
}

export interface Peer {
  uid: number;
  pid: number;
}

/** Returns the uid and pid at the other end of a Unix socket, as the kernel reports them. */
export function peerOf(socket: Socket): Peer | undefined {
  // Uses the private handle, because Node has no public API for the descriptor.
  const fd = (Reflect.get(socket, '_handle') as { fd?: number } | null)?.fd;
  if (fd === undefined) return undefined;
  if (isLinux) {
    const ucred = new Uint32Array(3);
    const failed = getsockopt(fd, LINUX_SOL_SOCKET, LINUX_SO_PEERCRED, ucred, Uint32Array.of(ucred.byteLength));
    return failed ? undefined : { pid: ucred[0]!, uid: ucred[1]! };
  }
  const [uid, gid, pid] = [new Uint32Array(1), new Uint32Array(1), new Uint32Array(1)];
  const failed =
    getpeereid(fd, uid, gid) ||
    getsockopt(fd, DARWIN_SOL_LOCAL, DARWIN_LOCAL_PEERPID, pid, Uint32Array.of(pid.byteLength));
  return failed ? undefined : { pid: pid[0]!, uid: uid[0]! };
}

/** Whether a terminal is in line (canonical) mode, as it is until its program turns on raw mode. */
export function isInLineMode(fd: number): boolean {
  const termios = Buffer.alloc(TERMIOS_BYTES);
  const { offset, bit } = isLinux ? LINUX_ICANON : DARWIN_ICANON;
  return tcgetattr(fd, termios) === 0 && (termios.readUInt32LE(offset) & bit) !== 0;
}

/** Makes orphaned descendants this process's children, so that they stay findable. False on macOS, which cannot. */
export function becomeSubreaper(): boolean {
  return isLinux && prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) === 0;
}

/** Reaps one child by its pid. Waiting for any child would take the exit status that node-pty needs. */
export function reap(pid: number): void {
  waitpid(pid, null, WNOHANG);
}

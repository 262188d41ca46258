import { existsSync, lstatSync, mkdirSync, readFileSync, rmSync, statfsSync, statSync, writeFileSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { readIdentity } from '@crewd/protocol';
import { configSchema } from '../../core/config/documents.js';
import { demand } from '../../core/feature.js';
import type { Check } from '../../core/feature.js';
import { WorkerPty } from '../../keeper/worker-pty.js';
import { findProgram } from '../../system/commands.js';
import { INSTALLATION } from '../../system/installation.js';
import { requireNativeModules } from '../../system/native-modules.js';

const MIN_FREE_MIB = 512;
const PLATFORMS = ['linux-x64', 'linux-arm64', 'darwin-x64', 'darwin-arm64'];

export const stateDirWritable: Check = ({ paths: { directory } }) => {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const { uid, mode } = statSync(directory);
  demand(
    uid === process.getuid!(),
    `${directory} belongs to another user`,
    'Choose another state directory with --state-dir.',
  );
  demand(
    (mode & 0o777) === 0o700,
    `${directory} has the mode ${(mode & 0o777).toString(8)}`,
    `Run \`chmod 700 ${directory}\`.`,
  );
  const probe = join(directory, `doctor-${process.pid}`);
  writeFileSync(probe, 'probe');
  rmSync(probe);
  return directory;
};

export const platformSupported: Check = () => {
  const platform = `${process.platform}-${process.arch}`;
  demand(PLATFORMS.includes(platform), `${platform} is not supported`, `Use one of ${PLATFORMS.join(', ')}.`);
  const hasGlibc =
    process.platform !== 'linux' || readFileSync('/proc/self/maps', 'utf8').match(/\/libc(\.so\.6|-2\.)/);
  demand(hasGlibc, 'this Linux has no glibc', 'Use a distribution with glibc, such as Debian.');
  return platform;
};

export const binaryIntegrity: Check = ({ env }) => {
  const missing = [INSTALLATION.keeper, INSTALLATION.hookRelay].find((file) => !existsSync(file));
  demand(!missing, `${missing} is missing`, 'Install Crew again.');
  const override = env.OMP_CREW_BINARY;
  demand(
    !override || (isAbsolute(override) && findProgram(override, undefined, '/')),
    `OMP_CREW_BINARY is ${override}, which is not the absolute path of a program`,
    'Correct it, or unset it.',
  );
  return `crewd ${INSTALLATION.version} in ${INSTALLATION.root}`;
};

export const nativeModules: Check = () => {
  requireNativeModules();
  return 'koffi, node-pty and better-sqlite3 load';
};

export const ptyAvailable: Check = async () => {
  requireNativeModules();
  let output = '';
  const command = { program: '/bin/sh', args: ['-c', 'test -t 0 && echo terminal'], env: {}, cwd: '/' };
  await new WorkerPty(command, { columns: 80, rows: 24 }, (chunk) => (output += chunk.toString())).exited;
  demand(output.includes('terminal'), 'a program on a new PTY found no terminal', 'Check that /dev/pts is mounted.');
  return 'a shell ran on a new PTY';
};

export const socketPermissions: Check = ({ paths }) => {
  const socket = readIdentity(paths)?.socket_path ?? join(paths.directory, 'runtime.sock');
  const stats = lstatSync(socket, { throwIfNoEntry: false });
  if (!stats) return 'there is no socket, so no daemon runs';
  const isPrivate = stats.isSocket() && stats.uid === process.getuid!() && (stats.mode & 0o777) === 0o600;
  demand(
    isPrivate,
    `${socket} is not a socket of yours with the mode 600`,
    'Run `crewd stop` if a daemon runs. The next one replaces it.',
  );
  return socket;
};

export const schemaCompatibility: Check = ({ paths }) => {
  const committed = join(paths.repository, 'protocol/crew-config.schema.json');
  if (!existsSync(committed)) return 'not applicable: this is no checkout of Crew';
  demand(
    readFileSync(committed, 'utf8') === configSchema(),
    `${committed} differs from this crewd's`,
    "Run `npm run build` there, and use that checkout's crewd.",
    'untidy',
  );
  return "the checkout's schema is this crewd's";
};

export const diskSpace: Check = ({ paths }) => {
  let directory = paths.directory;
  while (!existsSync(directory)) directory = dirname(directory);
  const { bavail, bsize } = statfsSync(directory);
  const freeMib = Math.floor((bavail * bsize) / 1024 ** 2);
  demand(
    freeMib >= MIN_FREE_MIB,
    `${freeMib} MiB are free, and ${MIN_FREE_MIB} are needed`,
    'Make room: `crewd release` and `crewd clean` help.',
  );
  return `${freeMib} MiB free`;
};

// The far end of a link. It joins its standard input and output to a socket on this machine.
import { rmSync } from 'node:fs';
import { createConnection } from 'node:net';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import {
  installHint,
  LINK_VERSION,
  PROJECT_CONFIG,
  readIdentity,
  resolveRuntimePaths,
  runtimePathsOf,
  userLayerPath,
} from '@crewd/protocol';
import type { Input } from '@crewd/protocol';
import { callerEnv, credentialsFor, startOrConnect } from '../../core/commands/daemon-client.js';
import { Invocation } from '../../core/commands/invocation.js';
import { output, printJson } from '../../core/commands/output.js';
import { readLayer, requireUsable } from '../../core/config/layer-file.js';
import { loadSettings } from '../../core/config/settings.js';
import { vendorVersion } from '../../core/plugins/vendor-program.js';
import { connectToAttachSocket } from '../../keeper/attach-client.js';
import { INSTALLATION } from '../../system/installation.js';
import { requireNativeModules } from '../../system/native-modules.js';
import { findVendors } from './installed-vendors.js';
import { ensureRepositoryCopy } from './repository-copy.js';

/** A keeper sends its marker at once; this allows for a loaded machine. */

export type Readiness = Input<'MachineReadiness'>;

async function describe({ stateRoot }: Invocation): Promise<Readiness> {
  requireNativeModules();
  const env = callerEnv();
  const settings = loadSettings(runtimePathsOf(stateRoot, stateRoot), [userLayerPath(env) ?? []].flat());
  const vendors = (await findVendors(settings, env, '/')).map(async ({ adapter, vendor, program = null }) => ({
    adapter,
    title: vendor.title,
    program,
    version: program && (await vendorVersion(program, vendor, env)),
    remedy: installHint(vendor),
  }));
  const { maxConcurrentWorkers: places } = settings.config.limits;
  return { version: INSTALLATION.version, linkVersion: LINK_VERSION, places, vendors: await Promise.all(vendors) };
}

async function connectToDaemon(invocation: Invocation): Promise<Socket> {
  const [id = '', repositoryName = ''] = [invocation.text('--origin'), invocation.list('--name')[0]];
  if (!/^[0-9a-f]{16}$/.test(id))
    throw invocation.misuse('another crewd runs this command, with --origin, --socket or --check');
  const objectFormat = invocation.choice('--object-format', ['sha1', 'sha256']) ?? 'sha1';
  const { stateRoot } = invocation;
  const paths = resolveRuntimePaths(
    stateRoot,
    await ensureRepositoryCopy(stateRoot, { id, repositoryName, objectFormat }),
  );
  // A project's config that was broken would keep the daemon from starting, and so from being sent a mended one.
  const projectConfig = join(paths.repository, PROJECT_CONFIG);
  if (!isUsableLayer(projectConfig)) rmSync(projectConfig);
  const client = await startOrConnect(paths, credentialsFor('operator'));
  await client.call('link/environment', { callerEnv: callerEnv() }).finally(() => client.close());
  return createConnection(readIdentity(paths)!.socket_path);
}

function isUsableLayer(file: string): boolean {
  try {
    requireUsable(file, readLayer(file));
    return true;
  } catch {
    return false;
  }
}

export async function proxy(invocation: Invocation): Promise<void> {
  if (invocation.has('--check')) return printJson(await describe(invocation), 0);
  const path = invocation.text('--socket');
  const socket = await (path === undefined ? connectToDaemon(invocation) : connectToAttachSocket(path));
  output.mayBeClosed = true;
  process.stdout.on('error', () => socket.destroy());
  process.stdin
    .pipe(socket)
    .on('error', () => socket.destroy())
    .pipe(process.stdout, { end: false });
  await new Promise((resolve) => socket.once('close', resolve));
  process.stdin.destroy();
}

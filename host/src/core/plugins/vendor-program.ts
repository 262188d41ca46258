import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { runVersionCommand, versionIn } from '@crewd/protocol';
import type { AdapterConfig } from '@crewd/protocol';
import type { Vendor } from '@crewd/protocol/plugin';
import { findProgram } from '../../system/commands.js';

const VERSION_TIMEOUT_MS = 20_000;
/**
 * How long a version is cached. An update can replace the program behind a wrapper script without changing the script.
 */
const REMEMBER_MS = 60_000;

const versions = new Map<string, Promise<string | null>>();

export function locateVendor(
  vendor: Vendor,
  { bin }: AdapterConfig,
  env: Record<string, string>,
  repository: string,
): { command: string; program: string | undefined } {
  const command = bin?.replace(/^~(?=\/)/, () => env.HOME ?? homedir()) ?? vendor.command;
  return { command, program: findProgram(command, env.PATH, repository) };
}

/** Asks a vendor's program for its version. Null if the program gives none. */
export function vendorVersion(
  program: string,
  { versionArgs }: Vendor,
  env: Record<string, string>,
): Promise<string | null> {
  const key = JSON.stringify([program, versionArgs, statSync(program).ctimeMs]);
  if (!versions.has(key)) {
    const printed = runVersionCommand([program, ...versionArgs], { cwd: '/', env, timeoutMs: VERSION_TIMEOUT_MS });
    versions.set(
      key,
      printed.then((output) => versionIn(output) ?? null),
    );
    setTimeout(() => versions.delete(key), REMEMBER_MS).unref();
  }
  return versions.get(key)!;
}

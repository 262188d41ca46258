import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { killAfter, versionIn } from '@crewd/protocol';
import type { AdapterConfig } from '@crewd/protocol';
import type { Vendor } from '@crewd/protocol/plugin';
import { findProgram } from '../system/programs.js';

const VERSION_TIMEOUT_MS = 20_000;
/** An update can replace what a wrapper script starts, and leave the script as it was. */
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

/** Null if the program does not say. */
export function vendorVersion(
  program: string,
  { versionArgs }: Vendor,
  env: Record<string, string>,
): Promise<string | null> {
  const key = JSON.stringify([program, versionArgs, statSync(program).ctimeMs]);
  if (!versions.has(key)) {
    const asked = new Promise<string | null>((resolve) => {
      const child = execFile(program, versionArgs, { env, cwd: '/' }, (error, stdout) =>
        resolve((!error && versionIn(stdout)) || null),
      );
      child.stdin?.end();
      killAfter(VERSION_TIMEOUT_MS, child);
    });
    versions.set(key, asked);
    setTimeout(() => versions.delete(key), REMEMBER_MS).unref();
  }
  return versions.get(key)!;
}

import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { HostApi, Machine, MachinePlugin, MachineRequest, ShellCommand } from '@crewd/protocol/plugin';
import { rehearsalFor } from './rehearsal.js';

const URL_PARTS = /^ssh:\/\/(?:(\w[\w.@+-]*)@)?(\w[\w.+-]*|\[[\w:.%]+\])(?::(\d{1,5}))?\/?$/;

/** None of these touches host key checking. */
const OPTIONS = [
  // No terminal, escape key or prompt.
  ['-T', '-e', 'none', '-oBatchMode=yes', '-oRemoteCommand=none'],
  // No agent, display, ticket or port is forwarded.
  ['-a', '-x', '-k', '-oClearAllForwardings=yes'],
  // A dead connection ends, or the next link would share it.
  ['-oConnectTimeout=15', '-oServerAliveInterval=5', '-oServerAliveCountMax=3'],
].flat();

/**
 * Runs `sh` with the variables of a login, since that is where people set their PATH and their keys. The PATH that sshd
 * gave is kept too. The C shells cannot run a command as a login shell.
 */
const LOGIN = [
  'export CREW_SSH_PATH="$PATH"',
  'export CREW_SSH_SHELL="PATH=\\$PATH:\\$CREW_SSH_PATH; unset CREW_SSH_PATH CREW_SSH_SHELL; exec sh"',
  'case "$SHELL" in */bash|*/zsh|*/fish|*ksh) ;; *) SHELL=/bin/sh ;; esac',
  'exec "$SHELL" -l -c "exec /bin/sh -c \\"\\$CREW_SSH_SHELL\\""',
].join('; ');

function destinationOf(url: string): string[] {
  const [, user, host, port] = URL_PARTS.exec(url) ?? [];
  if (host === undefined)
    throw new Error(
      'write it as ssh://HOST or ssh://USER@HOST:PORT, with no path. HOST may be a name from your ssh config',
    );
  return [...(user ? ['-l', user] : []), ...(port ? ['-p', port] : []), '--', host.replace(/^\[|\]$/g, '')];
}

/** Gives the values that the user's config has for each option, without connecting. */
async function readConfig(destination: string[], env: Record<string, string>): Promise<(option: string) => string[]> {
  const { stdout } = await promisify(execFile)('ssh', ['-G', '-oRemoteCommand=none', ...destination], { env }).catch(
    ({ code, stderr }: { code: unknown; stderr: string }) =>
      Promise.reject(new Error(code === 'ENOENT' ? 'there is no ssh on PATH. Install OpenSSH' : stderr.trim())),
  );
  return (option) =>
    stdout.split('\n').flatMap((line) => (line.startsWith(`${option} `) ? line.slice(option.length + 1) : []));
}

function isSent(name: string, patterns: string[]): boolean {
  const asRegExp = (pattern: string): RegExp =>
    new RegExp(
      `^${pattern
        .replace(/[^\w*?]/g, '\\$&')
        .replaceAll('*', '.*')
        .replaceAll('?', '.')}$`,
    );
  // ssh itself needs these, and they are no secrets.
  return !['PATH', 'HOME', 'SSH_AUTH_SOCK'].includes(name) && patterns.some((pattern) => asRegExp(pattern).test(name));
}

async function shell({ url, env, socketPath }: MachineRequest): Promise<ShellCommand> {
  const destination = destinationOf(url);
  const valuesOf = await readConfig(destination, env);
  // A connection that the user already shares may be one that they had to sign in to by hand.
  const sharing = valuesOf('controlpath').some((path) => path !== 'none')
    ? []
    : ['-oControlMaster=auto', `-oControlPath=${socketPath}`, '-oControlPersist=60'];
  const kept = Object.entries(env).filter(([name]) => !isSent(name, valuesOf('sendenv')));
  const byHand = ['ssh', ...destination.filter((word) => word !== '--')].join(' ');
  return {
    argv: ['ssh', ...OPTIONS, ...sharing, ...destination, `exec /bin/sh -c '${LOGIN}'`],
    // The ssh of a ProxyJump gets none of the options.
    env: { ...Object.fromEntries(kept), SSH_ASKPASS_REQUIRE: 'never' },
    remedy: `\`${byHand} true\` must work with no question: run it once to check the host's key, and put your key in your agent. The login's profile there must neither read input nor exit.`,
  };
}

/** Reaches a machine with the user's own ssh, config and agent. */
const ssh: MachinePlugin = (host: HostApi): Machine => ({ shell, rehearsal: rehearsalFor(host) });

export default ssh;

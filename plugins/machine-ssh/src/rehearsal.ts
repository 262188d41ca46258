// A private sshd that needs no port: ssh starts it as its ProxyCommand.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import type { HostApi, MachineRehearsal } from '@crewd/protocol/plugin';

const run = promisify(execFile);
const HOST = 'rehearsal';

function locate(program: string, searchPath: string): string {
  const directories = [...searchPath.split(delimiter), '/usr/sbin'];
  const found = directories.map((directory) => join(directory, program)).find((file) => existsSync(file));
  if (found === undefined) throw new Error(`${program} is not installed`);
  return found;
}

export function rehearsalFor({ shellQuote }: HostApi): MachineRehearsal {
  return {
    async start(directory, env) {
      const at = (name: string): string => join(directory, name);
      const [ssh, sshd] = [locate('ssh', env.PATH ?? ''), locate('sshd', env.PATH ?? '')];
      for (const key of ['host', 'user'])
        await run('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', at(key)], { env });
      writeFileSync(at('known_hosts'), `${HOST} ${readFileSync(at('host.pub'), 'utf8')}`);
      const server = [
        `HostKey "${at('host')}"`,
        `AuthorizedKeysFile "${at('user.pub')}"`,
        `SetEnv "HOME=${directory}"`,
      ];
      writeFileSync(at('sshd_config'), [...server, 'StrictModes no', 'AcceptEnv *', ''].join('\n'));
      await run(sshd, ['-t', '-f', at('sshd_config')], { env });
      const client = [`IdentityFile "${at('user')}"`, `UserKnownHostsFile "${at('known_hosts')}"`, 'SendEnv CREW_*'];
      writeFileSync(
        at('config'),
        [...client, `ProxyCommand ${sshd} -i -f ${shellQuote(at('sshd_config'))}`, ''].join('\n'),
      );
      mkdirSync(at('bin'));
      // ssh finds its config by the account's home, whatever HOME is.
      writeFileSync(at('bin/ssh'), `#!/bin/sh\nexec ${shellQuote(ssh)} -F ${shellQuote(at('config'))} "$@"\n`, {
        mode: 0o700,
      });
      return { url: `ssh://${HOST}`, env: { PATH: `${at('bin')}${delimiter}${env.PATH}` } };
    },
    async stop({ env, socketPath }) {
      await run('ssh', ['-S', socketPath, '-O', 'exit', HOST], { env });
    },
  };
}

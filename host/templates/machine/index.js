// @ts-check
/** @import { Machine, MachineRequest } from 'crewd/plugin' */
import { mkdir, rmdir } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';

/** The `name` in package.json, which is the scheme of its URLs. */
const SCHEME = 'toy:';

/** @param {MachineRequest} request */
function homeOf({ url }) {
  const home = url.slice(SCHEME.length);
  if (!isAbsolute(home)) throw new Error(`write it as ${SCHEME}/DIRECTORY`);
  return home;
}

/** @returns {Machine} */
export default function machine() {
  return {
    // Put the command that reaches your machine here. It must run `sh`, with no terminal.
    async shell(request) {
      return { argv: ['env', '-i', `HOME=${homeOf(request)}`, `PATH=${request.env.PATH}`, 'sh'] };
    },
    async create(request) {
      await mkdir(homeOf(request), { recursive: true });
    },
    // A directory that has files stays.
    async dispose(request) {
      await rmdir(homeOf(request)).catch(() => undefined);
    },
    rehearsal: {
      async start(directory) {
        return { url: SCHEME + join(directory, 'home'), env: {} };
      },
    },
  };
}

import { randomBytes, randomUUID } from 'node:crypto';

import assert from 'node:assert';
/** A script that runs on the machine under test. */
export interface RunningScript {
  /** Sends its whole input, and gives its whole output and how it ended. */
  finish(input?: Buffer): Promise<{ output: Buffer; status: number | null; errors: string }>;
  /** Ends the command here, as a lost link does. */
  close(): void;
}

export interface MachineScenarioContext {
  start: (script: string) => Promise<RunningScript>;
  /** The value of a variable that was offered to the plugin, and of each that its manifest lists. */
  secret: string;
}

export interface MachineScenario {
  name: string;
  run(context: MachineScenarioContext): Promise<string>;
}

const AT_ONCE = 4;
/** What a terminal, or an ssh with an escape key, would act on. */
const CONTROLS = '\n~.\r\n\x04\x03\x1a\x11\x13\n';

async function outputOf({ start }: MachineScenarioContext, script: string): Promise<string> {
  return (await (await start(script)).finish()).output.toString();
}

export const MACHINE_SCENARIOS: MachineScenario[] = [
  {
    name: 'binary_stream',
    async run({ start }) {
      const sent = Buffer.concat([Buffer.from(CONTROLS), randomBytes(2 * 1024 * 1024)]);
      const { output } = await (await start('cat')).finish(sent);
      assert(output.equals(sent), `${sent.length} bytes went through cat, and ${output.length} other ones came back`);
      return 'every byte passes both ways, and the end of the input arrives';
    },
  },
  {
    name: 'exit_status',
    async run({ start }) {
      const { output, status, errors } = await (await start('echo out; echo trouble >&2; exit 7')).finish();
      assert(status === 7, `a script that exited with status 7 gave ${status}`);
      assert(
        output.toString() === 'out\n' && errors.includes('trouble'),
        'its errors were not kept apart from its output',
      );
      return 'the status and the errors of a script come back';
    },
  },
  {
    name: 'concurrent_shells',
    async run({ start }) {
      const scripts = await Promise.all(Array.from({ length: AT_ONCE }, () => start('cat')));
      for (const [index, script] of [...scripts.entries()].toReversed()) {
        const { output } = await script.finish(Buffer.from(`shell ${index}`));
        assert(output.toString() === `shell ${index}`, `shell ${index} did not get its own input`);
      }
      return `${AT_ONCE} shells are open at once`;
    },
  },
  {
    name: 'no_variables',
    async run(context) {
      const leaked = (await outputOf(context, 'env')).split('\n').find((line) => line.includes(context.secret));
      assert(leaked === undefined, `the variable ${leaked?.split('=')[0]} of this computer is set on the machine`);
      return 'no variable of this computer is set there';
    },
  },
  {
    name: 'outlives_link',
    async run(context) {
      const file = `"\${TMPDIR:-/tmp}/crew-conformance-${randomUUID()}"`;
      const worker = `for _ in 1 2 3 4 5 6 7 8 9 10; do sleep 1; [ -e "$0.cut" ] && echo alive >"$0" && exit; done`;
      const first = await context.start(
        `nohup sh -c '${worker}' ${file} </dev/null >/dev/null 2>&1 &\n: >${file}.on; cat`,
      );
      await outputOf(context, `until [ -e ${file}.on ]; do sleep 1; done`);
      first.close();
      const look = `for _ in 1 2 3 4 5; do [ -s ${file} ] || sleep 1; done; cat ${file}; rm -f ${file} ${file}.*`;
      const said = await outputOf(context, `: >${file}.cut; ${look}`);
      assert(
        said === 'alive\n',
        'a process that one shell had left running was gone, or a later shell was on another machine',
      );
      return 'a process goes on after its shell is gone, and a later shell finds its files';
    },
  },
];

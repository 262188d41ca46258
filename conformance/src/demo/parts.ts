import { join } from 'node:path';
import type { ScriptedVendor } from '@crewd/protocol/plugin';
import type { Reply } from '../model/script.js';

/** What a worker's scripted model knows: only what the vendor has sent it, as a real model would. */
export interface Cue {
  tools: ScriptedVendor;
  /** The first group of a pattern, in the results of its tool calls so far. */
  learn: (pattern: RegExp) => string;
  /** Resolves when the author's turn has ended. */
  written: Promise<unknown>;
}

/** One worker's share of the story. */
export interface Part {
  prompt: string;
  steps: ((cue: Cue) => Reply)[];
}

const SOURCE = 'export const greet = (name) => `Hello, ${name}!`;\n';
const TEST = `import assert from 'node:assert';\nimport { greet } from './greet.mjs';\n\nassert.equal(greet('Crew'), 'Hello, Crew!');\nconsole.log('greet works');\n`;

function use(name: string, input: Record<string, unknown> = {}): (cue: Cue) => Reply {
  return ({ tools }) => ({ tool: tools.workerTool!(name, input) });
}

function write({ tools, learn }: Cue, file: string, content: string): Reply {
  return { tool: tools.write(join(learn(/"workspacePath":"([^"]+)"/), file), content) };
}

/** The author comes first, so it is the oldest and last of the documenter's peers. */
export const PARTS: Part[] = [
  {
    prompt: 'Write a greet function',
    steps: [use('crew_task'), (cue) => write(cue, 'greet.mjs', SOURCE), () => ({ text: 'It is in greet.mjs.' })],
  },
  {
    prompt: 'Write a test for greet',
    steps: [
      use('crew_task'),
      (cue) => write(cue, 'greet.test.mjs', TEST),
      use('crew_send', { kind: 'peerMessage', payload: 'The test passes only once greet.mjs is merged too.' }),
      () => ({ text: 'The test is greet.test.mjs.' }),
    ],
  },
  {
    prompt: 'Start a changelog',
    steps: [
      use('crew_task'),
      (cue) => write(cue, 'CHANGELOG.md', '# Changes\n\n- Add greet.\n'),
      () => ({ text: 'CHANGELOG.md has its first entry.' }),
    ],
  },
  {
    prompt: "Document greet, from its author's workspace",
    steps: [
      use('crew_task'),
      use('crew_peers'),
      (cue) => ({
        ...use('crew_peer_workspace', { peerRunId: cue.learn(/"peers":.*"runId":"([^"]+)"/) })(cue),
        after: cue.written,
      }),
      ({ tools, learn }) => ({ tool: tools.shell!(`cd ${learn(/"path":"([^"]+)"/)} && cat greet.mjs`) }),
      (cue) => write(cue, 'USAGE.md', `# Usage\n\nCall \`greet(${cue.learn(/greet = \((\w+)\)/)})\`.\n`),
      ({ learn }) => ({ text: `I read my peer's greet(${learn(/greet = \((\w+)\)/)}), and described it in USAGE.md.` }),
    ],
  },
];

import type { AcpDescription, AcpPlugin, CallReading, ToolCall } from '@crewd/protocol/plugin';
import { scripted } from './scripted.js';
import { checkSetup, settingsFiles } from './trust.js';

/** A request has no input. Its title is the exact command, and its note begins with where that runs. */
function readCall({ input: { kind, title, note } }: ToolCall): CallReading | null {
  if (kind !== 'execute' || typeof title !== 'string' || typeof note !== 'string') return null;
  const plain = /^\[current working directory [^\]]*\](?: \((.*)\))?$/s.exec(note);
  return plain ? { command: title, description: plain[1] } : { command: title, rest: { note } };
}

const gemini: AcpPlugin = (): AcpDescription => ({
  title: 'Gemini CLI',
  command: 'gemini',
  install: 'npm install -g @google/gemini-cli',
  args: ['--acp'],
  variables: ['GEMINI_*', 'GOOGLE_*'],
  // Its shell tool sets these, and it refuses to start under either of the last two.
  markers: ['GEMINI_CLI', 'GEMINI_CLI_IN_SHELL', 'GEMINI_CLI_NESTED_SESSION'],
  // It has no wider mode in a folder that it does not trust, so it asks in `max` too, and the client answers.
  modes: {
    // The flag takes the place of `tools.allowed` in the settings, which would hold in that mode too.
    readonly: { args: ['--approval-mode=plan', '--allowed-tools=read_file'] },
    default: { args: ['--approval-mode=default'] },
    max: { args: ['--approval-mode=default'] },
  },
  tokens: 'turn',
  readCall,
  settingsFiles,
  checkSetup,
  scripted,
});

export default gemini;

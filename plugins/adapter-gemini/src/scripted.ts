import type { ScriptedRequest, ScriptedSetup, ScriptedVendor } from '@crewd/protocol/plugin';
import { geminiFormat } from './wire-format.js';

const SETTINGS = {
  security: { auth: { selectedType: 'gemini-api-key' } },
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
};

export const scripted: ScriptedVendor = {
  setup: ({ modelUrl, trusted }: ScriptedRequest): ScriptedSetup => ({
    // With no model named, it would first ask a router about each prompt.
    env: { GEMINI_API_KEY: 'dummy', GOOGLE_GEMINI_BASE_URL: modelUrl, GEMINI_MODEL: 'gemini-2.5-flash' },
    files: {
      '.gemini/settings.json': JSON.stringify(SETTINGS),
      '.gemini/trustedFolders.json': JSON.stringify(Object.fromEntries(trusted.map((path) => [path, 'TRUST_PARENT']))),
    },
  }),
  wireFormats: [geminiFormat],
  hasStartupDialog: false,
  triesReadonlyShell: true,
  personalFiles: (instruction) => ({ '.gemini/GEMINI.md': instruction }),
  shell: (command) => ({ name: 'run_shell_command', input: { command } }),
  write: (path, content) => ({ name: 'write_file', input: { file_path: path, content } }),
  workerTool: (name, input) => ({ name: `mcp_crew_worker_${name}`, input }),
};

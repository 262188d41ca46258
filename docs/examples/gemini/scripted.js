// @ts-check
// How conformance runs Gemini CLI without an account. These files go to a throwaway HOME, never to a user's.
/** @import { ScriptedRequest, ScriptedSetup, ScriptedVendor } from 'crewd/plugin' */
import { geminiFormat } from './wire-format.js';

const SETTINGS = {
  security: { auth: { selectedType: 'gemini-api-key' } },
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  // Not the default, which rewrites `@a` to any file with an "a" in its name. No flag turns that off: see the README.
  context: { fileFiltering: { enableRecursiveFileSearch: false } },
};

/**
 * @param {ScriptedRequest} request
 * @returns {ScriptedSetup}
 */
function setup({ modelUrl, trusted }) {
  // It trusts by path, so a run's worktree needs the parent.
  const folders = trusted.map((path) => [path, 'TRUST_PARENT']);
  return {
    // With no model named, it would first ask a router about each prompt.
    env: { GEMINI_API_KEY: 'dummy', GOOGLE_GEMINI_BASE_URL: modelUrl, GEMINI_MODEL: 'gemini-2.5-flash' },
    files: {
      '.gemini/settings.json': JSON.stringify(SETTINGS),
      '.gemini/trustedFolders.json': JSON.stringify(Object.fromEntries(folders)),
    },
  };
}

/** @type {ScriptedVendor} */
export const scripted = {
  setup,
  wireFormats: [geminiFormat],
  hasStartupDialog: true,
  personalFiles: (instruction) => ({ '.gemini/GEMINI.md': instruction }),
  shell: (command) => ({ name: 'run_shell_command', input: { command } }),
  write: (path, content) => ({ name: 'write_file', input: { file_path: path, content } }),
};

// @ts-check
// npm's `postinstall` step. node-pty publishes its macOS helpers without the execute bit, and after
// `sudo npm install --global` only the installer may add it.
import { chmodSync } from 'node:fs';
import { createRequire } from 'node:module';

for (const architecture of ['arm64', 'x64']) {
  try {
    chmodSync(createRequire(import.meta.url).resolve(`node-pty/prebuilds/darwin-${architecture}/spawn-helper`), 0o755);
  } catch {
    // A node-pty that was compiled here has no prebuilt helper. Any other fault is named when Crew starts.
  }
}

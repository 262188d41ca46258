// Runs a command with loopback as its only network. The tests run under it, and so does every vendor that they start.
import { namespacePrefix, runInForeground } from './network-isolation.js';

const prefix = namespacePrefix();
if (!prefix)
  console.error('No network namespace is available here, so vendors are held back by a refusing proxy only.');
process.exitCode = await runInForeground([...(prefix ?? []), ...process.argv.slice(2)]);

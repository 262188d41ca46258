// Preloaded into a daemon, it kills the process at one exact step: the call of a file function for a path.
const fs = require('node:fs');
const { syncBuiltinESMExports } = require('node:module');

const [name, ending] = process.env.DIE_AT.split(':');
const original = fs[name];
const marker = `${process.env.HOME}/died`;

fs[name] = (from, to) => {
  if (String(to).endsWith(ending) && !fs.existsSync(marker)) {
    fs.writeFileSync(marker, '');
    process.kill(process.pid, 'SIGKILL');
  }
  return original(from, to);
};
syncBuiltinESMExports();

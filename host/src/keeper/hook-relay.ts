// Relays one hook call to the keeper, on a machine without curl. It is slower to start, which is why curl comes first.
import { request } from 'node:http';

const [socketPath, mode, name] = process.argv.slice(2);
const call = request({ socketPath, method: 'POST', path: `/${mode}/${name}`, agent: false }, (response) => {
  response.pipe(process.stdout);
});
// With no keeper there is no answer, and the vendor falls back on its own rules.
call.on('error', () => process.exit(0));
process.stdin.pipe(call);

import { Keeper } from './keeper.js';

// Ignores write errors, because the daemon reads these pipes only until the keeper listens.
for (const pipe of [process.stdout, process.stderr]) pipe.on('error', () => undefined);
void new Keeper(process.argv[2]!).start().then(() => process.stdout.write('listening\n'));

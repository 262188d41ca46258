// Runs on the worker's terminal in Codex's place: `main.js PLAN CODEX ARGS_FOR_PASTING...`.
import { spawn } from 'node:child_process';
import type { ChildProcess } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { pathToFileURL } from 'node:url';
import type { ConnectBridge } from '@crewd/protocol/plugin';
import type { Command, Plan, Report } from '../wire.js';
import { AppServer } from './app-server.js';
import { Relay } from './relay.js';
import { findFolders } from './trust.js';
import { TuiSocket } from './tui-socket.js';

interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const UNTRUSTED = 'the repository is not trusted yet, and on an app-server Codex would trust only this workspace';

const [planFile, codex, ...pasteArgs] = process.argv.slice(2) as [string, string, ...string[]];
const plan = JSON.parse(readFileSync(planFile, 'utf8')) as Plan;
const helper = (await import(pathToFileURL(plan.bridgeHelper).href)) as { default: ConnectBridge<Report, Command> };

let relay: Relay | undefined;
let tui: ChildProcess | undefined;
let isStopping = false;
const bridge = helper.default(plan.bridgeSocket, (command) => relay?.obey(command));

function exitAs({ code, signal }: Exit): never {
  if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
  process.exit(signal ? 128 + constants.signals[signal] : code);
}

async function runTui(args: string[]): Promise<Exit> {
  const child = (tui = spawn(codex, args, { stdio: 'inherit' }));
  const exit = await new Promise<Exit>((resolve) => {
    child.on('exit', (code, signal) => resolve({ code, signal }));
    child.on('error', ({ message }) => {
      console.error(message);
      resolve({ code: 1, signal: null });
    });
  });
  tui = undefined;
  return exit;
}

/** Runs the TUI on the server, to its end. Gives a cause instead if prompts must be pasted. */
async function runOnServer(server: AppServer): Promise<Exit | string> {
  const folders = findFolders();
  const failure = await server.waitUntilUp();
  if (failure !== undefined) return failure;
  const socket = await TuiSocket.listen();
  const session = (relay = new Relay(server, socket, plan.permissions, folders, (report) => bridge.send(report)));
  const untrusted = new Promise<string>((resolve) => {
    if (plan.fallbackRefusal === null) session.onUntrusted = () => resolve(UNTRUSTED);
  });
  const exited = runTui([...plan.tuiArgs, `--remote=unix://${socket.path}`]);
  const first = await Promise.race([exited, server.ended, untrusted]);
  // Without its server, the TUI would try to reconnect for ever.
  tui?.kill();
  const exit = await exited;
  socket.close();
  if (isStopping) return exit;
  if (typeof first !== 'string')
    return session.hasSaidHello || !exit.code ? exit : 'Codex did not connect to its app-server';
  if (first === UNTRUSTED || !session.hasSaidHello) return first;
  bridge.send({ type: 'serverEnded', cause: first });
  console.error(first);
  return { code: 1, signal: null };
}

for (const signal of SIGNALS) {
  process.on(signal, () => {
    // The terminal sends SIGINT to the TUI too, which may go on.
    if (tui && signal === 'SIGINT') return;
    isStopping = true;
    if (tui) tui.kill(signal);
    else exitAs({ code: null, signal });
  });
}

const server = new AppServer(codex, plan.serverArgs);
const outcome = await runOnServer(server).catch((error: unknown) => `its channel failed: ${String(error)}`);
await server.stop();
if (typeof outcome !== 'string') exitAs(outcome);
if (plan.fallbackRefusal === null) {
  bridge.send({ type: 'fallback', cause: outcome });
  exitAs(await runTui(pasteArgs));
}
bridge.send({ type: 'unusable', detail: `${outcome}; and ${plan.fallbackRefusal}` });
// The host ends the worker when it has read that. An exit now could overtake it.
setInterval(() => undefined, 60_000);

import { CrewError, messageOf, SCOPE_TOKEN_VARIABLE, toolResult } from '@crewd/protocol';
import { leaderTools } from '@crewd/protocol/leader';
import { COMMANDS, install } from './commands.js';
import { Leadership } from './leadership.js';
import type { Context, Omp } from './omp-api.js';
import { harmless } from './rows.js';

/** On the global object, because a package that is both linked and named by a flag is loaded twice. */
const leads = ((globalThis as { crewLeads?: Map<string, Leadership> }).crewLeads ??= new Map<string, Leadership>());

function leadOf(omp: Omp, context: Context): Leadership {
  const sessionId = context.sessionManager.getSessionId();
  if (!leads.has(sessionId)) leads.set(sessionId, new Leadership(omp, context));
  return leads.get(sessionId)!;
}

async function endLead(sessionId: string): Promise<void> {
  const lead = leads.get(sessionId);
  leads.delete(sessionId);
  await lead?.close().catch(() => undefined);
}

async function runCommand(lead: Leadership, context: Context, args: string): Promise<string | undefined> {
  const [, name = '', argument = ''] = /^(\S*)\s*(.*)$/s.exec(args.trim())!;
  if (Object.hasOwn(COMMANDS, name)) return COMMANDS[name]!(lead, argument);
  if (name !== '')
    throw new CrewError(`there is no /crew ${name}`, `Use /crew, or /crew ${Object.keys(COMMANDS).join(' | ')}.`);
  const listing = await COMMANDS.runs!(lead, '');
  if (!context.hasUI) return listing;
  lead.showWidget();
  return undefined;
}

function show({ hasUI, ui }: Context, text: string, level: 'info' | 'error'): void {
  if (hasUI) ui.notify(harmless(text), level);
  else console.log(harmless(text));
}

export default function crew(omp: Omp): void {
  // A worker loads its user's extensions too, but may not lead.
  if (Object.keys(process.env).some((name) => name === SCOPE_TOKEN_VARIABLE || name === 'CREW_WORKER_BRIDGE')) return;

  for (const tool of leaderTools) {
    const { name, description, inputSchema: parameters } = tool;
    omp.registerTool({
      name,
      label: name,
      description,
      parameters,
      loadMode: 'essential',
      approval: (input) => tool.tierOf(input ?? {}),
      async execute(_id, input, signal, _onUpdate, context) {
        try {
          return await tool.call(input, leadOf(omp, context).hostFor(context, signal));
        } catch (error) {
          return toolResult(name, () => Promise.reject(error));
        }
      },
    });
  }

  const register = (name: string, description: string, act: typeof runCommand): void =>
    omp.registerCommand(name, {
      description,
      async handler(args, context) {
        try {
          const text = await act(leadOf(omp, context), context, args);
          if (text !== undefined) show(context, text, 'info');
        } catch (error) {
          const { remedy = '/crew doctor may say more.' } = error as Partial<CrewError>;
          show(context, `Crew: ${messageOf(error)}\n${remedy}`, 'error');
        }
      },
    });
  register('crew', `Show the crew; or ${Object.keys(COMMANDS).join(', ')}`, runCommand);
  register('crew-install', 'Install a release of crewd, from an npm spec or a tarball', (lead, context, args) => {
    if (args.trim() !== '' && context.hasUI) show(context, `Installing ${args.trim()}. That can take minutes.`, 'info');
    return install(lead, args.trim());
  });

  let current: string | undefined;
  const begin = async (_event: unknown, context: Context): Promise<void> => {
    const sessionId = context.sessionManager.getSessionId();
    if (current !== undefined && current !== sessionId) await endLead(current);
    current = sessionId;
    try {
      if (context.hasUI) leadOf(omp, context).monitor.start();
    } catch {
      // Such as a state directory that cannot be chosen. The first command or tool says so.
    }
  };
  omp.on('session_start', begin);
  omp.on('session_switch', begin);
  omp.on('session_branch', begin);
  omp.on('session_shutdown', (_event, context) => endLead(context.sessionManager.getSessionId()));
}

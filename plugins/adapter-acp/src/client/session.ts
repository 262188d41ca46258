// Opens a session in the run's mode, with its model and its tools.
import type { ClientContext } from '@agentclientprotocol/sdk';
import type { ClientSettings } from '../messages.js';
import { errorIn, fieldsOf, listOf, wordsOf } from './wire.js';
import type { Fields } from './wire.js';

const PROTOCOL_VERSION = 1;
const SIGNED_OUT = -32_000;

function serversFor({ workerTools }: ClientSettings): object[] {
  if (!workerTools) return [];
  const { name, command, args, variables } = workerTools;
  return [{ name, command, args, env: variables.map((key) => ({ name: key, value: process.env[key] ?? '' })) }];
}

/** Resolves with the session's id. Rejects with the reason why the run cannot work. */
export async function openSession(agent: ClientContext, settings: ClientSettings): Promise<string> {
  const ask = (method: string, params: object, purpose: string): Promise<Fields> =>
    agent.request(method, params).then(fieldsOf, (cause: unknown) => {
      const { code, message } = errorIn(cause);
      throw new Error(
        `it could not ${purpose}: ${message}${code === SIGNED_OUT ? '; run it by hand, and sign in' : ''}`,
      );
    });
  const hello = {
    protocolVersion: PROTOCOL_VERSION,
    clientCapabilities: {},
    clientInfo: { name: 'crew', version: '1' },
  };
  const { protocolVersion = PROTOCOL_VERSION, agentCapabilities } = await ask('initialize', hello, 'start');
  if (Number(protocolVersion) !== PROTOCOL_VERSION)
    throw new Error(`it speaks version ${JSON.stringify(protocolVersion)} of ACP, not 1`);

  const { resumeSessionId, mode, model } = settings;
  const { loadSession, sessionCapabilities } = fieldsOf(agentCapabilities);
  const place = { cwd: process.cwd(), mcpServers: serversFor(settings) };
  const resuming = loadSession ? 'session/load' : fieldsOf(sessionCapabilities).resume ? 'session/resume' : undefined;
  if (resumeSessionId !== null && !resuming) throw new Error('it cannot resume a session');
  const session = await (resumeSessionId === null
    ? ask('session/new', place, 'open a session')
    : ask(resuming!, { sessionId: resumeSessionId, ...place }, 'resume its session'));
  const sessionId = resumeSessionId ?? wordsOf(session.sessionId);
  if (sessionId === undefined) throw new Error('it gave its session no id');

  const choose = async (category: 'mode' | 'model', value: string): Promise<void> => {
    const purpose = `take the ${category} ${value}`;
    const option = listOf(session.configOptions).find((each) => (each.category ?? each.id) === category);
    const { configOptions } = await (option
      ? ask('session/set_config_option', { sessionId, configId: option.id, value }, purpose)
      : ask(`session/set_${category}`, { sessionId, [`${category}Id`]: value }, purpose));
    const { currentValue = value } = listOf(configOptions).find(({ id }) => id === option?.id) ?? {};
    if (category === 'mode' && currentValue !== value) throw new Error(`it could not ${purpose}`);
  };
  if (model !== null) await choose('model', model);
  if (mode !== null) await choose('mode', mode);
  return sessionId;
}

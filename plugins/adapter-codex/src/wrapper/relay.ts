import { REQUEST_KEY_PREFIX } from '../wire.js';
import type { Command, Notice, Plan, Report, RequestId } from '../wire.js';
import type { AppServer, Message } from './app-server.js';
import { Conversation } from './conversation.js';
import { decisionIn, permissionRequestOf } from './requests.js';
import type { Answer, PermissionRequest, RequestParams } from './requests.js';
import { inheritTrust } from './trust.js';
import type { ConfigResult, Folders } from './trust.js';
import type { TuiSocket } from './tui-socket.js';

const OPENS_THREAD = ['thread/start', 'thread/resume', 'thread/fork'];
/** From the narrowest, as a request spells it and as a response does. */
const SANDBOXES = [
  ['read-only', 'readOnly'],
  ['workspace-write', 'workspaceWrite'],
  ['danger-full-access', 'dangerFullAccess'],
];

type Server = Pick<AppServer, 'send' | 'call' | 'onMessage'>;
type Tui = Pick<TuiSocket, 'send' | 'onMessage'>;

function widthOf(sandbox: string): number {
  return SANDBOXES.findIndex((names) => names.includes(sandbox));
}

/**
 * Passes messages between the TUI and the server, and adds Crew's. A second client would not see which thread the person
 * opens or how they answer a dialog, and could not subscribe to a thread before its first prompt.
 */
export class Relay {
  hasSaidHello: boolean = false;
  /** Called before a trust dialog whose answer would be saved for the workspace alone. */
  onUntrusted: () => void = () => undefined;
  private hasOpenedThread: boolean = false;
  /** What to do with the responses to some of the TUI's requests. */
  private readonly watched = new Map<RequestId | undefined, (response: Message) => void>();
  private readonly configReads = new Set<RequestId | undefined>();
  private readonly requests = new Map<string, PermissionRequest & { id: RequestId; params: RequestParams }>();
  private readonly conversation: Conversation;

  constructor(
    private readonly server: Server,
    private readonly tui: Tui,
    private readonly permissions: Plan['permissions'],
    private readonly folders: Folders,
    private readonly report: (report: Report) => void,
  ) {
    this.conversation = new Conversation(server, report);
    server.onMessage = (message, line) => this.fromServer(message, line);
    tui.onMessage = (text) => this.fromTui(JSON.parse(text) as Message<Record<string, unknown>>, text);
  }

  obey(command: Command): void {
    if (command.type === 'prompt') return this.conversation.prompt(command.messageId, command.text);
    if (command.type === 'interrupt') return this.conversation.interrupt(command.turnId);
    const request = this.requests.get(command.key);
    if (!request) return undefined;
    this.requests.delete(command.key);
    if (command.decision === 'deny') {
      // The answer has no field for a reason, so that follows as a message in the same turn.
      const { threadId, turnId: expectedTurnId } = request.params;
      this.server.call('turn/steer', { threadId, expectedTurnId, input: [{ type: 'text', text: command.reason }] });
    }
    return this.server.send({ id: request.id, result: request.answers[command.decision] });
  }

  private fromTui(message: Message<Record<string, unknown>>, text: string): void {
    const { id, method, params = {}, result } = message;
    const threadId = params.threadId as string;
    if (method === 'thread/unsubscribe') {
      this.conversation.leave(threadId);
      return this.tui.send(JSON.stringify({ id, result: { status: 'unsubscribed' } }));
    }
    if (method === undefined) this.close(`${REQUEST_KEY_PREFIX}${id}`, result as Answer | undefined);
    else if (method === 'initialize') this.watched.set(id, (response) => this.greet(response));
    else if (method === 'config/read' && params.cwd) this.configReads.add(id);
    else if (method === 'turn/start') this.watched.set(id, this.conversation.awaitResponse(threadId));
    else if (OPENS_THREAD.includes(method)) return this.open(message, text);
    return this.server.send(text);
  }

  private greet({ result }: Message): void {
    if (!result) return;
    this.hasSaidHello = true;
    this.report({ type: 'hello' });
  }

  /** The TUI cannot be given the permission mode itself: with one, it refuses to resume a conversation. */
  private open(request: Message<Record<string, unknown>>, text: string): void {
    const { id, params } = request;
    const settle = this.conversation.awaitResponse();
    this.watched.set(id, (response) => {
      if (this.isNarrowEnough(response)) settle(response);
    });
    // The TUI's own errands, such as a title, are narrower still, and a side conversation takes after its source.
    if (params?.ephemeral) return this.server.send(text);
    return this.server.send({ ...request, params: { ...params, ...this.permissions, permissions: null } });
  }

  /** Checks the first thread, since a Codex that ignored the mode would work with the user's own. */
  private isNarrowEnough({ result }: Message): boolean {
    const sandbox = (result as { sandbox?: { type: string } } | undefined)?.sandbox?.type;
    if (this.hasOpenedThread || sandbox === undefined) return true;
    this.hasOpenedThread = true;
    const wanted = this.permissions.sandbox;
    if (widthOf(sandbox) <= widthOf(wanted)) return true;
    this.report({ type: 'unusable', detail: `its sandbox_mode is ${sandbox}, although the run asks for ${wanted}` });
    return false;
  }

  private fromServer(message: Message, line: string): void {
    const { id, method, params = {} } = message;
    if (method === undefined && this.configReads.delete(id)) return this.passConfig(message);
    const isForTui = id === undefined || method === undefined || this.ask(id, method, params as RequestParams);
    if (isForTui) this.tui.send(line);
    if (method === undefined) {
      this.watched.get(id)?.(message);
      this.watched.delete(id);
    } else if (method === 'serverRequest/resolved') {
      const key = `${REQUEST_KEY_PREFIX}${(params as Notice).requestId}`;
      this.requests.delete(key);
      this.report({ type: 'resolved', key });
    } else if (id === undefined) {
      this.conversation.notice(method, params as Notice);
    }
    return undefined;
  }

  private passConfig(response: Message): void {
    const isSettled = inheritTrust((response.result as ConfigResult | undefined) ?? {}, this.folders);
    if (!isSettled && !this.hasOpenedThread) this.onUntrusted();
    this.tui.send(JSON.stringify(response));
  }

  /** Reports a permission request. True if the TUI is to get the request too. */
  private ask(id: RequestId, method: string, params: RequestParams): boolean {
    const request = permissionRequestOf(method, params, this.conversation.itemOf(params.itemId ?? ''));
    if (!request) return true;
    const key = `${REQUEST_KEY_PREFIX}${id}`;
    // The TUI would leave a subagent's dialog open after Crew has answered it.
    const isShown = !this.conversation.isSubagent(params.threadId);
    this.requests.set(key, { ...request, id, params });
    const { action, details, cwd } = request;
    this.report({ type: 'request', key, turnId: params.turnId, action, details, isShown, cwd });
    return isShown;
  }

  private close(key: string, answer: Answer | undefined): void {
    if (this.requests.delete(key) && answer) this.report({ type: 'resolved', key, decision: decisionIn(answer) });
  }
}

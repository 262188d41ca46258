// A Herdr server as its source describes it, down to the ways in which it silently does nothing.
// With HERDR_API_SCHEMA naming Herdr's API schema, every request and response is checked against that too.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { spawn } from 'node-pty';

function schemaChecker() {
  if (!process.env.HERDR_API_SCHEMA) return () => undefined;
  const schema = JSON.parse(readFileSync(process.env.HERDR_API_SCHEMA, 'utf8'));
  // Herdr ignores keys that it does not know, so a misspelt one would pass unnoticed.
  JSON.stringify(schema.schemas.request.$defs, (_key, node) => {
    if (node?.type === 'object' && node.properties) node.additionalProperties ??= false;
    return node;
  });
  const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(schema, 'herdr');
  return (kind, message) => {
    if (!ajv.validate(`herdr#/schemas/${kind}`, message))
      throw new Error(`${kind} ${JSON.stringify(message)} is not valid`);
  };
}
const check = schemaChecker();

const refuse = (code) => {
  throw Object.assign(new Error(code), { refusal: code });
};
const infoOf = ({
  process: _process,
  aliases: _aliases,
  sequences: _sequences,
  splitOf: _splitOf,
  rect: _rect,
  ...info
}) => info;

export class Herdr {
  protocol = 20;
  isZoomed = false;
  panes = [];
  notifications = [];
  /** What a real Herdr would have refused, dropped or done to the user's harm. */
  complaints = [];
  #count = 0;

  constructor(env) {
    this.env = env;
    this.caller = this.#addPane('w1', 'w1:t1');
    this.server = createServer((socket) => {
      socket.on('error', () => undefined);
      // A killed daemon resets its connection, and readline emits the socket's error again.
      createInterface({ input: socket })
        .on('error', () => undefined)
        .once('line', (line) => socket.end(`${JSON.stringify(this.#answer(JSON.parse(line)))}\n`));
    });
  }

  async listen(path) {
    await once(this.server.listen(path), 'listening');
    return {
      HERDR_ENV: '1',
      HERDR_SOCKET_PATH: path,
      HERDR_WORKSPACE_ID: 'w1',
      HERDR_TAB_ID: 'w1:t1',
      HERDR_PANE_ID: this.caller.pane_id,
    };
  }

  close() {
    for (const pane of this.panes) pane.process?.kill('SIGHUP');
    this.server.close();
  }

  /** A pane gets a new id in a new workspace, and only `pane.current` knows it by the old one. */
  moveToNewWorkspace(pane) {
    const workspace = `w${++this.#count}`;
    pane.aliases.push(pane.pane_id);
    Object.assign(pane, {
      workspace_id: workspace,
      tab_id: `${workspace}:t1`,
      pane_id: `${workspace}:p${this.#count}`,
    });
  }

  #addPane(workspace, tab) {
    const ids = {
      pane_id: `${workspace}:p${++this.#count}`,
      terminal_id: `term${this.#count}`,
      workspace_id: workspace,
      tab_id: tab,
    };
    this.panes.push({
      ...ids,
      focused: false,
      agent_status: 'unknown',
      revision: 0,
      rect: { x: 0, y: 0, width: 200, height: 50 },
      tokens: {},
      aliases: [],
      sequences: {},
    });
    return this.panes.at(-1);
  }

  #answer(request) {
    try {
      check('request', request);
      if (request.params.focus) throw new Error('it took the focus');
      const response = { id: request.id, result: this.#methods[request.method](request.params) ?? { type: 'ok' } };
      check('success_response', response);
      return response;
    } catch (error) {
      if (!error.refusal) this.complaints.push(`${request.method}: ${error.message}`);
      const response = { id: request.id, error: { code: error.refusal ?? 'invalid_request', message: error.message } };
      check('error_response', response);
      return response;
    }
  }

  #pane(id) {
    return this.panes.find(({ pane_id }) => pane_id === id) ?? refuse('pane_not_found');
  }

  #split(target, direction, pane) {
    const side = direction === 'right' ? 'width' : 'height';
    target.rect[side] = Math.floor(target.rect[side] / 2);
    Object.assign(pane, { rect: { ...target.rect }, splitOf: [target.pane_id, direction] });
  }

  #layoutAround({ workspace_id, tab_id }) {
    const panes = this.panes
      .filter((pane) => pane.tab_id === tab_id)
      .map(({ pane_id, focused, rect }) => ({ pane_id, focused, rect }));
    const area = { x: 0, y: 0, width: 200, height: 50 };
    return {
      workspace_id,
      tab_id,
      zoomed: this.isZoomed,
      area,
      focused_pane_id: this.caller.pane_id,
      panes,
      splits: [],
    };
  }

  #report(kind, { pane_id, source, seq }, changes) {
    const pane = this.#pane(pane_id);
    if (!source.startsWith('custom:') || !(seq > (pane.sequences[kind] ?? 0)))
      throw new Error('the report would be dropped');
    pane.sequences[kind] = seq;
    Object.assign(pane, changes(pane));
  }

  #methods = {
    ping: () => ({ type: 'pong', version: '0.8.2', protocol: this.protocol }),
    'pane.get': ({ pane_id }) => ({ type: 'pane_info', pane: infoOf(this.#pane(pane_id)) }),
    'pane.current': ({ caller_pane_id: id }) => ({
      type: 'pane_current',
      pane: infoOf(this.panes.find(({ aliases }) => aliases.includes(id)) ?? this.#pane(id)),
    }),
    'pane.list': ({ workspace_id }) => ({
      type: 'pane_list',
      panes: this.panes.filter((pane) => pane.workspace_id === workspace_id).map(infoOf),
    }),
    'pane.layout': ({ pane_id }) => ({ type: 'pane_layout', layout: this.#layoutAround(this.#pane(pane_id)) }),
    'layout.apply': ({ workspace_id, tab_id, root: { command, cwd, label } }) => {
      if (tab_id || !workspace_id) throw new Error("it would replace a tab, or land wherever the user's focus is");
      const pane = Object.assign(this.#addPane(workspace_id, `${workspace_id}:t${++this.#count}`), { label });
      // A pane is a terminal: without one, the viewer would not stay after its worker has ended.
      pane.process = spawn(command[0], command.slice(1), { cwd, env: this.env });
      pane.process.onExit(() => (this.panes = this.panes.filter((other) => other !== pane)));
      const root = { type: 'pane', pane_id: pane.pane_id };
      return {
        type: 'layout_apply',
        layout: { workspace_id, tab_id: pane.tab_id, zoomed: false, focused_pane_id: pane.pane_id, root },
      };
    },
    'pane.move': ({ pane_id, destination: { type, tab_id, target_pane_id, split } }) => {
      const pane = this.#pane(pane_id);
      const previous = {
        previous_pane_id: pane_id,
        previous_workspace_id: pane.workspace_id,
        previous_tab_id: pane.tab_id,
      };
      const changed = type === 'new_workspace' || !this.isZoomed;
      if (type === 'new_workspace') this.moveToNewWorkspace(pane);
      else if (changed) this.#split(this.#pane(target_pane_id), split, Object.assign(pane, { tab_id }));
      const focused_pane_id = this.caller.pane_id;
      const target_layout = this.#layoutAround(pane);
      const reason = changed ? null : 'zoomed_tab';
      return {
        type: 'pane_move',
        move_result: { changed, reason, ...previous, pane: infoOf(pane), target_layout, focused_pane_id },
      };
    },
    'pane.close': ({ pane_id }) => {
      const pane = this.#pane(pane_id);
      pane.process.kill('SIGHUP');
      this.panes = this.panes.filter((other) => other !== pane);
    },
    'pane.rename': ({ pane_id, label }) => ({
      type: 'pane_info',
      pane: infoOf(Object.assign(this.#pane(pane_id), { label })),
    }),
    'pane.report_agent': (params) =>
      this.#report('agent', params, () => ({ agent: params.agent, agent_status: params.state })),
    'pane.release_agent': (params) => this.#report('agent', params, () => ({ agent: null, agent_status: 'unknown' })),
    'pane.report_metadata': (params) =>
      this.#report('metadata', params, ({ tokens }) => ({
        title: params.clear_title ? null : params.title,
        tokens: Object.fromEntries(Object.entries({ ...tokens, ...params.tokens }).filter(([, value]) => value)),
      })),
    'notification.show': (params) => {
      this.notifications.push(params);
      return { type: 'notification_show', shown: false, reason: 'disabled' };
    },
  };
}

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { ACTIONS, CrewError, labelOf } from '@crewd/protocol';
import type { Action, InboxItem } from '@crewd/protocol';
import { oneLine } from '../../core/commands/output.js';
import type { DaemonLinks } from '../../features/dashboard/index.js';
import { INSTALLATION } from '../../system/installation.js';
import { withRemedy } from '../../system/remedies.js';
import { count, shortId } from '../../system/text.js';
import { Board } from './board.js';
import type { Entry } from './board.js';
import { Dialog } from './dialogs.js';
import { Screen } from './screen.js';
import type { Input, Line } from './screen.js';
import { tableLines } from './table.js';

const KEYS = ['↑↓ select  Enter attach  a approve  d deny', 'r reply  l log  v diff  L land'];
/** A screen with fewer rows has no room for the line of keys. */
const LEAST_ROWS = 6;
const CLOCK_MS = 1_000;
const LOG_BYTES = 64 * 1024 * 1024;

/** The table of `crewd runs --watch`, and what its keys do. Whatever changes something asks first. */
export class Watcher {
  private readonly screen = new Screen((input) => this.take(input));
  private readonly board: Board;
  /** The selection follows its run, so that a table which changes order cannot move it to another. */
  private selectedKey: string | undefined;
  private dialog: Dialog | undefined;
  private notice: Line | undefined;
  /** Keys are dropped meanwhile, or a late answer could put another question under the next `y`. */
  private isBusy: boolean = false;
  /** A reply that was not sent, and the key of its entry. */
  private draft: { key: string; text: string } | undefined;

  constructor(links: DaemonLinks) {
    this.board = new Board(links, () => this.draw());
  }

  start(): void {
    this.screen.enter();
    this.board.refreshAll();
    setInterval(() => this.draw(), CLOCK_MS);
    process.stdout.on('resize', () => this.draw());
    this.draw();
  }

  private get selected(): Entry | undefined {
    return this.board.entries.find(({ key }) => key === this.selectedKey) ?? this.board.entries[0];
  }

  private draw(): void {
    const { size } = this.screen;
    if (this.dialog) return this.screen.draw(this.dialog.lines(size));
    const keys = KEYS.join('  ').length <= size.columns ? [KEYS.join('  ')] : KEYS;
    const help = size.rows < LEAST_ROWS ? [] : keys.map((text): Line => ({ text, style: 'dim' }));
    const footer = this.notice ? [this.notice] : help;
    const lines = tableLines(this.board, this.selected, { ...size, rows: size.rows - footer.length });
    return this.screen.draw([...lines, ...footer]);
  }

  private take(input: Input): void {
    const [{ dialog, selected }, { name }] = [this, input];
    if (this.isBusy && name !== 'ctrl-c') return;
    this.notice = undefined;
    if (dialog) this.dialog = dialog.take(input, this.screen.size) ? dialog : undefined;
    else if (name === 'q' || name === 'ctrl-c') process.exit(0);
    else if (selected && name !== undefined) this.attempt(() => this.press(name, selected));
    this.draw();
  }

  private attempt(work: () => Promise<unknown> | undefined): void {
    const pending = work();
    this.isBusy ||= pending !== undefined;
    void pending
      ?.catch((error: unknown) => (this.dialog = new Dialog({ title: 'That failed', text: withRemedy(error) })))
      .finally(() => {
        this.isBusy = false;
        this.draw();
      });
  }

  private press(name: string, entry: Entry): Promise<unknown> | undefined {
    const { entries } = this.board;
    const step = new Map(Object.entries({ down: 1, j: 1, up: -1, k: -1, pagedown: 10, pageup: -10 })).get(name) ?? 0;
    this.selectedKey = entries[Math.max(Math.min(entries.indexOf(entry) + step, entries.length - 1), 0)]!.key;
    const runId = entry.row?.runId;
    if (runId === undefined) return undefined;
    const work = new Map<string, () => Promise<unknown> | undefined>([
      ['enter', (): Promise<void> => this.attach(entry, runId)],
      ['a', (): undefined => this.decide(entry, 'Approve')],
      ['d', (): undefined => this.decide(entry, 'Deny')],
      ['r', (): undefined => this.reply(entry, runId)],
      ['l', (): Promise<void> => this.showLog(entry, runId)],
      ['v', (): Promise<void> => this.showDiff(entry, runId)],
      ['L', (): undefined => this.land(entry, runId)],
    ]);
    return work.get(name)?.();
  }

  private nameOf({ row }: Entry): string {
    return `run ${shortId(row!.runId)}${labelOf(row!) && ` (${oneLine(labelOf(row!), Infinity)})`}`;
  }

  private find({ items }: Entry, holds: (action: Action) => boolean): { item: InboxItem; action: Action } | undefined {
    return items.flatMap((item) => item.actions!.filter(holds).map((action) => ({ item, action })))[0];
  }

  private act(entry: Entry, action: Action, done: string, more: object = {}): void {
    this.attempt(async () => {
      const result = await entry.link.act({ ...action, params: { ...action.params, ...more } });
      this.draft = undefined;
      const { outcome, warnings = [] } = result as { outcome?: string; warnings?: string[] };
      if (outcome === 'decidedCallbackFailed')
        throw new CrewError('the decision is stored, but has not reached the worker', 'Attach to it.');
      this.notice = { text: [`${done}: ${this.nameOf(entry)}`, ...warnings].join('; '), style: 'green' };
    });
  }

  private decide(entry: Entry, label: 'Approve' | 'Deny'): undefined {
    const { item, action } = this.find(entry, (each) => each.label === label) ?? {};
    if (!item || !action)
      return void (this.notice = { text: `${this.nameOf(entry)} has asked for nothing`, style: 'yellow' });
    const text = item.wholeText ?? item.detail;
    const title = `${label} this for ${this.nameOf(entry)}?`;
    const deny = (reason: string): void =>
      this.act(entry, action, 'denied', reason.trim() && action.params.decision ? { reason } : {});
    this.dialog = new Dialog(
      label === 'Approve'
        ? { title, text, confirm: (): void => this.act(entry, action, 'approved') }
        : { title: `${title} You may give a reason.`, text, submit: deny },
    );
    return undefined;
  }

  /** Answers the run's question if it has one, and otherwise sends it a message or continues it. */
  private reply(entry: Entry, runId: string): undefined {
    const { adapter, details } = entry.row!;
    const asked = this.find(entry, ({ input }) => input === 'payload' || input === 'prompt');
    const action =
      asked?.action ?? (details!.completedAt === null ? ACTIONS.send(runId) : ACTIONS.continue(runId, adapter));
    const submit = (text: string): void => {
      this.draft = { key: entry.key, text };
      if (text.trim() !== '') this.act(entry, action, 'sent', { [action.input!]: text });
    };
    this.dialog = new Dialog({
      title: `${action.label}: ${this.nameOf(entry)}`,
      text: asked?.item.wholeText ?? asked?.item.detail ?? '',
      draft: this.draft?.key === entry.key ? this.draft.text : undefined,
      submit,
    });
  }

  private land(entry: Entry, runId: string): undefined {
    const action = this.find(entry, ({ method }) => method === 'landing/start')?.action ?? ACTIONS.land(runId);
    const { change } = entry.row!;
    const text = `${change ? `It has changed ${count(change.files, 'file')}. ` : ''}Its work is checked, and committed to its branch.`;
    this.dialog = new Dialog({
      title: `${action.label}: ${this.nameOf(entry)}?`,
      text,
      confirm: (): void => this.act(entry, action, 'queued to land'),
    });
  }

  private async showDiff(entry: Entry, runId: string): Promise<void> {
    const { patch, reason, isCut } = await entry.link.caller(true)('run/preview', { runId });
    const text = `${patch ?? reason}${isCut ? `\nSome of this is cut. \`crewd diff ${shortId(runId)}\` has all of it.` : ''}`;
    this.dialog = new Dialog({ title: `The changes of ${this.nameOf(entry)}`, text, isPatch: true });
  }

  private commandFor({ link: { paths } }: Entry, ...words: string[]): [string, string[]] {
    const [program, script] = INSTALLATION.crewd;
    return [program, [script, ...words, `--repo=${paths.repository}`, `--state-dir=${paths.stateRoot}`]];
  }

  private async showLog(entry: Entry, runId: string): Promise<void> {
    const { stdout } = await promisify(execFile)(...this.commandFor(entry, 'log', runId), { maxBuffer: LOG_BYTES });
    this.dialog = new Dialog({ title: `The log of ${this.nameOf(entry)}`, text: stdout, startsAtEnd: true });
  }

  private async attach(entry: Entry, runId: string): Promise<void> {
    const { attachSocket } = await entry.link.caller(true)('run/get', { runId });
    if (attachSocket === null)
      return void (this.notice = { text: `${this.nameOf(entry)} has no live worker`, style: 'yellow' });
    this.screen.leave();
    const [program, args] = this.commandFor(entry, 'attach', runId, `--socket=${attachSocket}`);
    await once(spawn(program, args, { stdio: ['inherit', 'inherit', 'ignore'] }), 'close').finally(() =>
      this.screen.enter(),
    );
    return undefined;
  }
}

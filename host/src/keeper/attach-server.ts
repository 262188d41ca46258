import { createServer } from 'node:net';
import type { Server, Socket } from 'node:net';
import { ATTACH_MARKER } from '@crewd/protocol';
import type { Question } from '@crewd/protocol/keeper';
import { peerOf } from '../system/libc.js';
import { lineageOf } from '../system/processes.js';
import { QuestionForm } from './question-form.js';
import { ViewerInputReader } from './viewer-input.js';
import type { ViewerInput } from './viewer-input.js';
import { ViewerOutput } from './viewer-output.js';
import type { Size } from './worker-pty.js';

/** A viewer this far behind gets no more output, and a fresh screen once it has caught up. */
const MAX_VIEWER_LAG_BYTES = 256 * 1024;
const MAX_VIEWERS = 32;
/** Below this, vendors drop the parts of their screen that Crew reads. A smaller pane shows a garbled picture. */
const MIN_SIZE: Size = { columns: 40, rows: 12 };
const MAX_SIZE: Size = { columns: 1_000, rows: 500 };
const ASSUMED_SIZE: Size = { columns: 80, rows: 24 };

export interface Viewed {
  snapshot(): string;
  input(input: ViewerInput): void;
  /** The size that fits every viewer; undefined when none has said its own. Also called when one comes or goes. */
  resize(size: Size | undefined): void;
  answer(questionId: string, isYes: boolean): void;
}

interface Viewer {
  socket: Socket;
  isBehind: boolean;
  size?: Size;
  /** Shown in place of the worker's screen. */
  form?: QuestionForm;
}

/** The worker must not be able to answer its own dialogs. */
function isOutsider(socket: Socket): boolean {
  const peer = peerOf(socket);
  try {
    return peer?.uid === process.getuid!() && ![...lineageOf(peer.pid)].some(({ pid }) => pid === process.pid);
  } catch {
    // The processes cannot be listed just now. That costs the viewer its connection, and must not end the worker.
    return false;
  }
}

/** Shows the worker's terminal to any number of viewers and takes their keys. */
export class AttachServer {
  readonly server: Server = createServer((socket) => this.accept(socket));
  private readonly viewers = new Set<Viewer>();
  private readonly output = new ViewerOutput();
  private readonly viewed: Viewed;
  private question: Question | null = null;
  private answeredId: string | undefined;

  constructor(viewed: Viewed) {
    this.viewed = viewed;
    this.server.maxConnections = MAX_VIEWERS;
  }

  get viewerCount(): number {
    return this.viewers.size;
  }

  broadcast(chunk: Buffer): void {
    const shown = this.output.filter(chunk);
    for (const viewer of this.viewers) if (!viewer.form) this.send(viewer, shown);
  }

  /** A daemon may ask again what was answered while it was away; that is not shown twice. */
  ask(asked: Question | null): void {
    const question = asked?.id === this.answeredId ? null : asked;
    if (question?.id === this.question?.id) return;
    this.question = question;
    for (const viewer of this.viewers) {
      viewer.form = this.newForm();
      this.redraw(viewer);
    }
  }

  private newForm(): QuestionForm | undefined {
    return this.question ? new QuestionForm(this.question) : undefined;
  }

  private accept(socket: Socket): void {
    socket.on('error', () => socket.destroy());
    if (!isOutsider(socket)) {
      socket.destroy();
      return;
    }
    const viewer: Viewer = { socket, isBehind: false };
    viewer.form = this.newForm();
    this.viewers.add(viewer);
    socket.write(ATTACH_MARKER);
    this.redraw(viewer);
    this.fit();
    const reader = new ViewerInputReader((input) => this.take(viewer, input));
    socket.on('data', (chunk: Buffer) => reader.push(chunk));
    socket.on('drain', () => {
      if (!viewer.isBehind) return;
      viewer.isBehind = false;
      this.redraw(viewer);
    });
    socket.on('close', () => {
      this.viewers.delete(viewer);
      this.fit();
      if (viewer.size) for (const other of this.viewers) this.redraw(other);
    });
  }

  private take(viewer: Viewer, input: ViewerInput): void {
    if (input.size) {
      viewer.size = input.size;
      this.fit();
      for (const each of this.viewers) this.redraw(each);
    }
    const { form } = viewer;
    if (!form) return this.viewed.input(input);
    const result = form.take(input);
    if (result === 'notForMe') return this.viewed.input(input);
    if (result === 'yes' || result === 'no') {
      this.answeredId = form.question.id;
      this.viewed.answer(form.question.id, result === 'yes');
      return this.ask(null);
    }
    if (result === 'dismissed') viewer.form = undefined;
    if (input.kind !== 'report') this.redraw(viewer);
  }

  private fit(): void {
    const sizes = [...this.viewers].flatMap(({ size }) => size ?? []);
    const fitted = (side: keyof Size): number =>
      Math.max(Math.min(MAX_SIZE[side], ...sizes.map((size) => size[side])), MIN_SIZE[side]);
    this.viewed.resize(sizes.length > 0 ? { columns: fitted('columns'), rows: fitted('rows') } : undefined);
  }

  private redraw(viewer: Viewer): void {
    if (!viewer.isBehind) this.send(viewer, viewer.form?.draw(viewer.size ?? ASSUMED_SIZE) ?? this.viewed.snapshot());
  }

  private send(viewer: Viewer, output: string | Buffer): void {
    viewer.isBehind ||= viewer.socket.writableLength > MAX_VIEWER_LAG_BYTES;
    if (!viewer.isBehind && output.length > 0) viewer.socket.write(output);
  }
}

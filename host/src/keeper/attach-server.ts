import { createServer } from 'node:net';
import type { Server, Socket } from 'node:net';
import { ATTACH_MARKER } from '@crewd/protocol';
import type { Question } from '@crewd/protocol/keeper';
import { peerOf } from '../system/libc.js';
import { processAndAncestors } from '../system/processes.js';
import { QuestionForm } from './question-form.js';
import { ViewerInputReader } from './viewer-input.js';
import type { ViewerInput } from './viewer-input.js';
import { ViewerOutput } from './viewer-output.js';
import type { Size } from './worker-pty.js';

/** A viewer this far behind gets no more output, and a fresh screen once it has caught up. */
const MAX_VIEWER_LAG_BYTES = 256 * 1024;
const MAX_VIEWERS = 32;
/**
 * The smallest size for the worker's terminal. Below it, vendors drop the parts of their screen that Crew reads. A
 * smaller pane shows a garbled picture.
 */
const MIN_SIZE: Size = { columns: 40, rows: 12 };
const MAX_SIZE: Size = { columns: 1_000, rows: 500 };
const ASSUMED_SIZE: Size = { columns: 80, rows: 24 };

export interface AttachTarget {
  snapshot(): string;
  input(input: ViewerInput): void;
  /**
   * Receives the size that fits every viewer, or undefined if no viewer has reported a size. Also called when a viewer
   * connects or disconnects.
   */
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

/**
 * Whether the peer is this user's process and is outside the keeper's process tree. The worker must not be able to
 * answer its own dialogs.
 */
function isAllowedViewer(socket: Socket): boolean {
  const peer = peerOf(socket);
  try {
    return (
      peer?.uid === process.getuid!() && ![...processAndAncestors(peer.pid)].some(({ pid }) => pid === process.pid)
    );
  } catch {
    // Refuses the viewer if processes cannot be listed. That failure must not end the worker.
    return false;
  }
}

/** Shows the worker's terminal to any number of viewers and takes their keys. */
export class AttachServer {
  readonly server: Server = createServer((socket) => this.accept(socket));
  private readonly viewers = new Set<Viewer>();
  private readonly output = new ViewerOutput();
  private readonly target: AttachTarget;
  private question: Question | null = null;
  private answeredId: string | undefined;

  constructor(target: AttachTarget) {
    this.target = target;
    this.server.maxConnections = MAX_VIEWERS;
  }

  get viewerCount(): number {
    return this.viewers.size;
  }

  broadcast(chunk: Buffer): void {
    const shown = this.output.filter(chunk);
    for (const viewer of this.viewers) if (!viewer.form) this.send(viewer, shown);
  }

  /**
   * Shows a question to every viewer, or withdraws it. The last answered question is not shown again, because a daemon
   * that missed the answer may repeat it.
   */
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
    if (!isAllowedViewer(socket)) {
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
    if (!form) return this.target.input(input);
    const result = form.take(input);
    if (result === 'forWorker') return this.target.input(input);
    if (result === 'yes' || result === 'no') {
      this.answeredId = form.question.id;
      this.target.answer(form.question.id, result === 'yes');
      return this.ask(null);
    }
    if (result === 'dismissed') viewer.form = undefined;
    if (input.kind !== 'report') this.redraw(viewer);
  }

  private fit(): void {
    const sizes = [...this.viewers].flatMap(({ size }) => size ?? []);
    const fitted = (side: keyof Size): number =>
      Math.max(Math.min(MAX_SIZE[side], ...sizes.map((size) => size[side])), MIN_SIZE[side]);
    this.target.resize(sizes.length > 0 ? { columns: fitted('columns'), rows: fitted('rows') } : undefined);
  }

  private redraw(viewer: Viewer): void {
    if (!viewer.isBehind) this.send(viewer, viewer.form?.draw(viewer.size ?? ASSUMED_SIZE) ?? this.target.snapshot());
  }

  private send(viewer: Viewer, output: string | Buffer): void {
    viewer.isBehind ||= viewer.socket.writableLength > MAX_VIEWER_LAG_BYTES;
    if (!viewer.isBehind && output.length > 0) viewer.socket.write(output);
  }
}

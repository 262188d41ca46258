const NEWLINE = 0x0a;

export interface LineSink {
  line(text: string): void;
  /** Called once, as soon as a line exceeds the limit. The rest of that line is dropped. */
  overflow(): void;
}

/** Cuts a byte stream into lines, holding at most `maxBytes` of one. Blank lines are skipped. */
export class LineSplitter {
  private held: Buffer[] = [];
  private heldBytes: number = 0;
  private dropping: boolean = false;
  private readonly maxBytes: number;
  private readonly sink: LineSink;

  constructor(maxBytes: number, sink: LineSink) {
    this.maxBytes = maxBytes;
    this.sink = sink;
  }

  push(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, start)) {
      this.hold(chunk.subarray(start, end));
      start = end + 1;
      const text = Buffer.concat(this.held).toString('utf8');
      this.held = [];
      this.heldBytes = 0;
      this.dropping = false;
      if (text.trim() !== '') this.sink.line(text);
    }
    this.hold(chunk.subarray(start));
  }

  private hold(piece: Buffer): void {
    if (this.dropping || piece.length === 0) return;
    this.heldBytes += piece.length;
    if (this.heldBytes <= this.maxBytes) {
      this.held.push(piece);
      return;
    }
    this.held = [];
    this.dropping = true;
    this.sink.overflow();
  }
}

// oxlint-disable no-control-regex -- terminal sequences are made of control characters
import { anyOf } from './viewer-input.js';

/** Longer than any query or title. A longer sequence, such as an image, passes as it comes. */
const MAX_HELD_BYTES = 4_096;

/**
 * What a viewer's terminal is not shown. Queries, because the keeper has answered them and a second answer would arrive
 * as stray input. Titles and window commands, because the pane is Crew's to name and the person's to size.
 */
const WITHHELD = anyOf(
  /\x1b\[[?>=]?[\d;]*(?:[cnt]|\$p)/,
  /\x1b\[(?:>\d*q|\?u|\?\d*m)/,
  /\x1b\](?:[012];[^\x07\x18\x1b]*|\d+;(?:[^\x07\x18\x1b]*;)?\?)(?:\x07|\x1b\\)/,
  /\x1b(?:P[$+]q|_G(?=[^\x18\x1b;]*a=q))[^\x18\x1b]*\x1b\\/,
);

/** The start of a sequence, or of a UTF-8 character, that the next chunk will finish. */
const UNFINISHED =
  /(?:\x1b(?:\[[0-?]*[ -/]*|(?:\][^\x07\x18\x1b]*|[P_][^\x18\x1b]*)\x1b?)?|[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})$/;
const CANCEL = '\x18';

function unfinishedEndOf(text: string): string {
  return UNFINISHED.exec(text.slice(-MAX_HELD_BYTES))?.[0] ?? '';
}

/** Turns the worker's output into what viewers get. It hands on whole sequences only, so a viewer can join anywhere. */
export class ViewerOutput {
  private held: string = '';
  /** Whether what was handed on ends in a sequence that the worker broke off. */
  private isBrokenOff: boolean = false;

  filter(chunk: Buffer): Buffer {
    const text = this.held + chunk.toString('latin1');
    this.held = unfinishedEndOf(text);
    let shown = '';
    for (const [index, piece] of text
      .slice(0, text.length - this.held.length)
      .split(WITHHELD)
      .entries()) {
      // The withheld sequence's Esc ended the broken one, which would otherwise swallow what follows.
      const kept = index > 0 && this.isBrokenOff ? CANCEL + piece : piece;
      if (kept !== '') this.isBrokenOff = unfinishedEndOf(kept) !== '';
      shown += kept;
    }
    return Buffer.from(shown, 'latin1');
  }
}

// oxlint-disable no-control-regex -- terminal sequences are made of control characters
import { anyOf } from './viewer-input.js';

/**
 * The longest unfinished sequence that is held back, which exceeds any query or title. A longer sequence, such as an
 * image, is passed on as it arrives.
 */
const MAX_HELD_BYTES = 4_096;

/**
 * Matches the sequences that viewers do not get. The keeper has answered the queries, and a second answer would arrive
 * as stray input. Titles and window commands are removed because Crew names the pane and the person sizes it.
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

/** Filters the worker's output for viewers. It emits only whole sequences, so a viewer can attach at any point. */
export class ViewerOutput {
  private held: string = '';
  /** Whether the output so far ends in a sequence that the worker never finished. */
  private isBrokenOff: boolean = false;

  filter(chunk: Buffer): Buffer {
    const text = this.held + chunk.toString('latin1');
    this.held = unfinishedEndOf(text);
    let shown = '';
    for (const [index, piece] of text
      .slice(0, text.length - this.held.length)
      .split(WITHHELD)
      .entries()) {
      // Cancels the unfinished sequence, as the withheld sequence's Esc would have. Otherwise it would swallow what
      // follows.
      const kept = index > 0 && this.isBrokenOff ? CANCEL + piece : piece;
      if (kept !== '') this.isBrokenOff = unfinishedEndOf(kept) !== '';
      shown += kept;
    }
    return Buffer.from(shown, 'latin1');
  }
}

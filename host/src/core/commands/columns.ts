// Fits text to the terminal, in which some characters take two columns and some none.
import stringWidth from 'string-width';
import { showControls } from '../../system/text.js';

const PLAIN = /^[ -~]*$/;

/** Output that goes to a file or a pipe is not cut. */
export function terminalColumns(): number {
  return (process.stdout.isTTY && process.stdout.columns) || Infinity;
}

export function widthOf(text: string): number {
  return PLAIN.test(text) ? text.length : stringWidth(text);
}

/** Cuts a line that is too wide, and marks the cut. */
export function fit(text: string, columns: number): string {
  const line = showControls(text);
  if (columns === Infinity || widthOf(line) <= columns) return line;
  let [kept, width] = ['', 0];
  for (const { segment } of new Intl.Segmenter().segment(line)) {
    if ((width += widthOf(segment)) >= columns) break;
    kept += segment;
  }
  return `${kept}…`;
}

/** Enough of a prompt's start to tell it from another's, and short enough to survive a vendor's wrapping. */
const COMPARED_CHARS = 48;

/** Vendors trim, re-indent and wrap what is typed, and adapters make control characters visible. */
function lettersOf(text: string): string {
  return text.normalize('NFC').replace(/[^\p{L}\p{N}]/gu, '');
}

/** Whether a prompt that the vendor took is this message: its text, or the file that is named after it. */
export function isReceiptFor(received: string, messageId: string, text: string): boolean {
  // oxlint-disable-next-line no-control-regex -- the comparison stops where an adapter may have changed the text
  const [plainStart = ''] = text.split(/[\x00-\x08\x0e-\x1f\x7f-\x9f]/, 1);
  return received.includes(messageId) || lettersOf(received).includes(lettersOf(plainStart).slice(0, COMPARED_CHARS));
}

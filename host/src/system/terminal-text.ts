// oxlint-disable no-control-regex -- control characters are what this file keeps out of a terminal
const CONTROL_PICTURES = 0x24_00;

/** Replaces what a terminal would obey, apart from newline and tab, with something that it shows. */
export function showControls(text: string): string {
  return text
    .replace(/\r\n?/g, '\n')
    .replace(/[\x00-\x08\x0b-\x1f]/g, (control) => String.fromCharCode(CONTROL_PICTURES + control.charCodeAt(0)))
    .replace(/[\x7f-\x9f]/g, (control) => `\\x${control.charCodeAt(0).toString(16)}`);
}

// @ts-check
/** @import { HostApi, Screen, ScreenLayout, ScreenReading } from 'crewd/plugin' */

/** @type {ScreenLayout} */
const LAYOUT = {
  // `*` is yolo mode. Shell mode's `!` is left out, since a prompt typed there would be run.
  marker: /^ [>*] /,
  // Half blocks, or rules when it draws no background.
  border: /^[▄▀─]{10}/,
  placeholder: /^\s*Type your message or @path\/to\/file$/,
  // Each is tied to its box's edge, so that an answer with the same words is no dialog.
  dialogs: [
    [/│ Do you trust the files in this folder\?/, 'the folder trust dialog'],
    [/│ +(How would you like to authenticate|Enter Gemini API Key)/, 'the sign-in dialog'],
    [/│ Usage limit reached for/, 'the quota dialog'],
    [/│ We are currently experiencing high demand/, 'the high demand dialog'],
    [/│ (Model ".*" (was not found|is not available)|.* you don't have access to)/, 'the missing model dialog'],
    [/│ +A potential loop was detected/, 'the loop detection dialog'],
    [/│ (Allow execution of|Apply this change\?|Do you want to proceed\?|.*1\. Allow once)/, 'the permission dialog'],
  ],
};

/**
 * @param {HostApi} host
 * @param {Screen} screen
 * @returns {ScreenReading}
 */
export function readScreen(host, screen) {
  return host.readComposer(screen, LAYOUT);
}

// @ts-check
/** @import { HostApi, Observation } from 'crewd/plugin' */

/**
 * A line of the vendor's transcript.
 *
 * @typedef {object} Entry
 * @property {'prompt' | 'reply' | 'tool' | 'toolResult' | 'end'} type
 * @property {string} id
 * @property {string} time
 * @property {string} session
 * @property {string} text
 * @property {boolean} ok
 * @property {{ inputTokens: number, cachedInputTokens: number, outputTokens: number }} [usage]
 * @property {number} [status]
 */

/**
 * @param {HostApi} host
 * @param {Entry} entry
 * @returns {Observation[]}
 */
export function readEntry(host, { type, id, session, text, ok, usage, status }) {
  switch (type) {
    case 'prompt':
      return [
        { type: 'session', sessionId: session },
        { type: 'promptReceived', text },
      ];
    case 'reply':
      return usage
        ? [
            { type: 'text', text },
            { type: 'usage', key: id, usage },
          ]
        : [{ type: 'text', text }];
    case 'tool':
      return [{ type: 'toolStarted', callId: id, name: 'write_file', detail: text }];
    case 'toolResult':
      return [{ type: 'toolEnded', callId: id, ok, detail: text }];
    case 'end':
      if (status === undefined) return [{ type: 'turnEnded', outcome: 'normal' }];
      return [host.failedTurn(text, status)];
    default:
      return [{ type: 'unreadable', detail: 'a transcript line is of an unknown type' }];
  }
}

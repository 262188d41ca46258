import type { Completion } from '@crewd/protocol/plugin';
import type { Script } from '../model/script.js';
import type { Stage } from '../stage/stage.js';

export const DELEGATE = 'Delegate it';
export const SMALL_JOB = 'Do the small job';
/** Of each reply. Recordings hold these counts, so they must not change. */
export const USAGE: Completion['usage'] = { inputTokens: 100, cachedInputTokens: 0, outputTokens: 10 };

/** A parent that starts one subagent, whose reply is held until `childMayAnswer`. */
export function delegation(stage: Stage, childMayAnswer: Promise<unknown>): Script {
  const start = stage.scripted('subagent')(SMALL_JOB);
  const result = stage.adapter.scripted?.subagentResult?.('Child here.');
  return ({ prompts, prompt, step }) => {
    if (!prompts.some((text) => text.includes(DELEGATE)))
      return { text: 'Child here.', tool: result, after: childMayAnswer, usage: USAGE };
    return prompt.includes(DELEGATE) && step === 0
      ? { tool: start, usage: USAGE }
      : { text: 'Parent here.', usage: USAGE };
  };
}

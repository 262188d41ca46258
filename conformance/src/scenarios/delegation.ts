import type { Script } from '../model/script.js';
import type { Stage } from '../stage/stage.js';

export const DELEGATE = 'Delegate it';
export const SMALL_JOB = 'Do the small job';

/** A parent that starts one subagent, whose reply is held until `childMayAnswer`. */
export function delegation(stage: Stage, childMayAnswer: Promise<unknown>): Script {
  const start = stage.scripted('subagent')(SMALL_JOB);
  const result = stage.adapter.scripted?.subagentResult?.('Child here.');
  return ({ prompts, prompt, step }) => {
    if (!prompts.some((text) => text.includes(DELEGATE)))
      return { text: 'Child here.', tool: result, after: childMayAnswer };
    return prompt.includes(DELEGATE) && step === 0 ? { tool: start } : { text: 'Parent here.' };
  };
}

import type { Stage } from '../stage/stage.js';
import { checkEqual, checkRefused } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

export const sessionResume: Scenario = {
  name: 'session_resume',
  revision: 1,
  downgrades: { resume: 'none' },
  suitsRealModel: true,
  async run(stage: Stage): Promise<string> {
    stage.play(({ prompts }) => ({
      text: prompts.length === 1 ? 'OK' : (/[A-Z]{5,}/.exec(prompts[0]!)?.[0] ?? 'I forget'),
    }));
    // Read-only where that can be had, since `runtime_restart` resumes in the usual mode.
    const hasReadonly = stage.adapter.vendor.permissionModes?.includes('readonly') ?? true;
    const first = await stage.start(
      'Remember the word WALRUS, and reply with only OK.',
      hasReadonly ? { permissionMode: 'readonly' } : {},
    );
    await first.answer('OK');
    await first.finish();
    const resuming = stage.resume(first, 'Which word were you to remember?');
    if (stage.capabilities.resume === 'none') return checkRefused('to resume', resuming);
    const second = await resuming;
    await second.answer('WALRUS');
    checkEqual("the new run's turns", await second.finish(), ['normal']);
    return "a new run, in a new process, had the earlier run's context";
  },
};

import { checkPlan } from '../support/acp-plan.js';
import { requireVendors } from '../support/sandbox.js';

describe('a plan with a real ACP agent', () => {
  requireVendors();

  it('lands what Gemini CLI writes and Claude Code reviews', () => checkPlan('gemini', 'claude'));
});

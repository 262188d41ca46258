import { describeConversation } from './conversation.js';

describeConversation('copilot');

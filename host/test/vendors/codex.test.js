import { describeConversation } from './conversation.js';

describeConversation('codex');

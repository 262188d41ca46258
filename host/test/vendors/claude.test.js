import { describeConversation } from './conversation.js';

describeConversation('claude');

import { describeConversation } from './conversation.js';

describeConversation('omp');

export type * from '@crewd/protocol/plugin';

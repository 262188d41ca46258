// The addresses of the page's views.
import type { Repository } from './repository.js';

export const linkToRun = (runId: string): string => `#${runId}`;
export const linkToTerminal = (runId: string): string => `#${runId}/terminal`;
export const linkToPlan = ({ info }: Repository, name: string): string => `#plan/${info.id}/${name}`;
export const linkToComparison = ({ info }: Repository, taskId: string): string => `#compare/${info.id}/${taskId}`;

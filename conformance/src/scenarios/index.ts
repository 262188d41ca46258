import type { Scenario } from '../context/scenario-context.js';
import { cancellationScope } from './cancellation.js';
import { largePrompt, literalPrompt, redaction } from './prompts.js';
import { runtimeRestart, sessionResume, vendorReconnect } from './resuming.js';
import { dialogDetection, nativeDiscovery, probe, readOnlyStartAndProgress } from './startup.js';
import { managedNestingRejection, unexpectedChildObservation } from './subagents.js';
import { approval, isolatedWrite, workerTools } from './tools.js';
import { apiError, followUp, resultUsageArtifacts, steer } from './turns.js';

/** The adapter scenarios, in the order of a report. */
export const SCENARIOS: Scenario[] = [
  probe,
  readOnlyStartAndProgress,
  cancellationScope,
  literalPrompt,
  largePrompt,
  dialogDetection,
  apiError,
  redaction,
  nativeDiscovery,
  isolatedWrite,
  followUp,
  steer,
  approval,
  sessionResume,
  runtimeRestart,
  resultUsageArtifacts,
  workerTools,
  vendorReconnect,
  unexpectedChildObservation,
  managedNestingRejection,
];

import { apiError } from './api-error.js';
import { approval } from './approval.js';
import { cancellationScope } from './cancellation-scope.js';
import { dialogDetection } from './dialog-detection.js';
import { followUp } from './follow-up.js';
import { isolatedWrite } from './isolated-write.js';
import { largePrompt } from './large-prompt.js';
import { literalPrompt } from './literal-prompt.js';
import { managedNestingRejection } from './managed-nesting-rejection.js';
import { nativeDiscovery } from './native-discovery.js';
import { probe } from './probe.js';
import { readOnlyStartAndProgress } from './read-only-start-and-progress.js';
import { redaction } from './redaction.js';
import { resultUsageArtifacts } from './result-usage-artifacts.js';
import { runtimeRestart } from './runtime-restart.js';
import { sessionResume } from './session-resume.js';
import { steer } from './steer.js';
import { unexpectedChildObservation } from './unexpected-child-observation.js';
import { vendorReconnect } from './vendor-reconnect.js';
import { workerTools } from './worker-tools.js';
import type { Scenario } from './scenario.js';

/** In the order of a report. */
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

import type { AdapterConfig, Config } from './schemas/config.js';

export const DEFAULT_CONFIG: Config = {
  limits: {
    maxConcurrentWorkers: 4,
    maxLiveSessions: 16,
    inactivityTimeoutSec: 300,
    totalTimeoutSec: 1800,
    maxTokensPerRun: null,
    maxCostPerRun: null,
    orphanGraceSec: 3600,
  },
  display: { backend: 'auto', closeOnExit: 'onSuccess' },
  workspace: {
    defaultMode: 'shared',
    copyMaxBytes: 2 * 1024 ** 3,
    copyMaxFiles: 200_000,
    cacheMaxBytes: 10 * 1024 ** 3,
    prepare: [],
  },
  dashboard: { enabled: false, port: 4747 },
  retention: { period: '30d', maxRuns: 1000 },
  security: { patterns: [] },
  plugins: [],
  verify: { command: null, timeoutSec: 600, concurrency: 2 },
  land: { attempts: 3, leaderBranches: [] },
  approvals: { allow: [] },
  prices: {},
  notify: { command: null },
  machines: {},
};

export const DEFAULT_ADAPTER_CONFIG: AdapterConfig = {
  enabled: true,
  bin: null,
  mode: 'tui',
  delivery: 'auto',
  model: null,
  permissionMode: 'default',
  approver: 'human',
  subagents: 'allow',
  extraArgs: [],
  env: [],
  ignoreConformance: false,
};

/** The config under which the stored runs are made. It sets every key, to another value than the default where it can. */
export const CONFIG = {
  $schema: './crew-config.schema.json',
  limits: {
    maxConcurrentWorkers: 6,
    maxLiveSessions: 12,
    inactivityTimeoutSec: 400,
    totalTimeoutSec: 2000,
    maxTokensPerRun: 500_000,
    maxCostPerRun: 100,
    orphanGraceSec: 60,
  },
  display: { backend: 'hidden', closeOnExit: 'always' },
  adapters: {
    standIn: {
      enabled: true,
      bin: 'node',
      mode: 'tui',
      delivery: 'auto',
      model: 'small',
      permissionMode: 'max',
      approver: 'leader',
      subagents: 'quarantine',
      extraArgs: ['--receipt-delay-ms', '1'],
      env: ['SHOP_*'],
      ignoreConformance: true,
    },
    mine: { acp: { command: 'mine', args: ['--acp'], modes: { readonly: { mode: 'plan' }, default: {} } } },
  },
  workspace: {
    defaultMode: 'isolated',
    copyMaxBytes: 1_000_000,
    copyMaxFiles: 1000,
    cacheMaxBytes: 1_000_000,
    prepare: [
      {
        name: 'cache',
        command: 'mkdir .cache',
        timeoutSec: 30,
        optional: true,
        note: 'Empty',
        exclude: ['.cache'],
        cache: { keys: ['README.md'], paths: ['.cache'] },
      },
    ],
  },
  machines: { far: { url: 'exec:env', crewd: '~/.omp/crewd', env: ['FAR_*'] } },
  dashboard: { enabled: false, port: 0 },
  retention: { period: '100y', maxRuns: 500 },
  security: { patterns: ['ACME-[0-9]{6}'] },
  plugins: ['./stand-in'],
  verify: { command: ['test', '-f', 'work.txt'], timeoutSec: 30, concurrency: 3 },
  land: { attempts: 2, leaderBranches: ['crew/*'] },
  approvals: { allow: ['make lint'] },
  prices: { small: { input: 1, cachedInput: 0.1, cacheWrite: 1.25, output: 5 } },
  notify: { command: 'true' },
};

/** The paths of the keys that a schema has and a value does not set. */
export function keysNotSet(schema, value, path = '$') {
  const each = schema.items ?? Object.values(schema.patternProperties ?? {})[0];
  if (each) return keysNotSet(each, Object.assign({}, ...Object.values(value)), `${path}.*`);
  return Object.entries(schema.properties ?? {}).flatMap(([key, inner]) =>
    key in value ? keysNotSet(inner, value[key], `${path}.${key}`) : [`${path}.${key}`],
  );
}

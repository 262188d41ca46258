const isOneFile = process.argv.some((arg) => /(\.test|install\/checks)\.js$/.test(arg));

// Each list has the slowest files first, so that none runs on alone at the end. No file may match two patterns.
const FAST = [
  'conformance/test/fast/*.test.js',
  'host/test/fast/*.test.js',
  '{protocol,plugins/adapter-*}/test/*.test.js',
];
const END_TO_END = [
  '{conformance,extension}/test/*.test.js',
  'host/test/vendors/*.test.js',
  'host/test/*.test.js',
  'plugins/adapter-*/test/vendor/*.test.js',
  '{plugins/display-*,docs/examples/*}/test/*.test.js',
];
const SLOW = ['{conformance,host}/test/full/*.test.js'];
const SUITES = { fast: FAST, usual: [...END_TO_END, ...FAST], full: [...SLOW, ...END_TO_END, ...FAST] };
const suite = process.env.CREW_TEST_SUITE ?? 'usual';

module.exports = {
  spec: isOneFile ? [] : SUITES[suite],
  require: ['./host/test/support/sandbox.js'],
  // A bound on hangs, not a speed target: real vendors start slowly on a loaded machine.
  timeout: suite === 'fast' ? 120_000 : 360_000,
  slow: 10_000,
  // An end-to-end test waits for much of its time, so it takes four jobs to keep two cores busy.
  parallel: !isOneFile,
  jobs: suite === 'fast' ? 2 : 4,
  // A skipped test, such as one that needs a real vendor, must not pass for a green run.
  'forbid-pending': Boolean(process.env.CI),
  'forbid-only': Boolean(process.env.CI),
};

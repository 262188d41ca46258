const isOneFile = process.argv.some((arg) => /(\.test|install\/checks)\.js$/.test(arg));

// The longest start first, so that none runs on alone at the end. A file that two patterns match would run twice.
const everyFile = [
  '{conformance,extension}/test/**/*.test.js',
  'host/test/*/**/*.test.js',
  'host/test/*.test.js',
  '{protocol,plugins/*,docs/examples/*}/test/**/*.test.js',
];

module.exports = {
  spec: isOneFile ? [] : everyFile,
  ignore: isOneFile || process.env.CREW_TEST_FULL ? [] : ['host/test/full/**'],
  require: ['./host/test/support/sandbox.js'],
  // A bound on hangs, not a speed target: real vendors start slowly on a loaded machine.
  timeout: 360_000,
  slow: 10_000,
  // Each test has a sandbox of its own and waits for much of its time, so it takes four to keep two cores busy.
  parallel: !isOneFile,
  jobs: 4,
  // A skipped test, such as one that needs a real vendor, must not pass for a green run.
  'forbid-pending': Boolean(process.env.CI),
  'forbid-only': Boolean(process.env.CI),
};

const isOneFile = process.argv.some((arg) => arg.endsWith('.test.js'));

module.exports = {
  spec: isOneFile
    ? []
    : ['{protocol,host,conformance,extension}/test/**/*.test.js', '{plugins,docs/examples}/*/test/**/*.test.js'],
  require: ['./host/test/support/sandbox.js'],
  // A bound on hangs, not a speed target: real vendors start slowly on a loaded machine.
  timeout: 120_000,
  slow: 10_000,
  // Each test has a sandbox of its own, and much of its time is waiting.
  parallel: !isOneFile,
  jobs: 2,
  // A skipped test, such as one that needs a real vendor, must not pass for a green run.
  'forbid-pending': Boolean(process.env.CI),
  'forbid-only': Boolean(process.env.CI),
};

// A reporter for node:test. Its JUnit reporter does not say which file a test is in.
'use strict';
const path = require('path');

const testsOnly = process.env.HEDGEROW_NODE_TEST && require('./node-tests-only.cjs');

function message(error) {
  // Node wraps what the test threw, which need not be an Error.
  const cause = error.cause ?? error;
  return String(cause.stack ?? cause.message ?? cause);
}

module.exports = async function* report(events) {
  // Events come in the order of definition, so this holds the current test's ancestors.
  const open = [];
  for await (const { type, data } of events) {
    if (type === 'test:start') {
      open.length = data.nesting;
      open.push(data);
    }
    if (type !== 'test:pass' && type !== 'test:fail') continue;

    const error = data.details?.error;
    const skipped = Boolean(data.skip || data.todo);
    const failed = type === 'test:fail' && !skipped;
    if (failed ? error?.failureType === 'subtestsFailed' : data.details?.type === 'suite') continue;
    // A file that defines no tests, or cannot be loaded, is reported under its own path.
    const file = open[0]?.file ?? data.file;
    const isFile = data.nesting === 0 && path.resolve(data.name) === file;
    if (isFile && testsOnly && testsOnly.skipsFile(file)) continue;
    const names = [...open.slice(0, data.nesting), data].map((it) => it.name);
    yield `${JSON.stringify({
      file,
      name: isFile ? '' : names.join(' > '),
      outcome: failed ? 'failed' : skipped ? 'skipped' : 'passed',
      seconds: data.details?.duration_ms / 1000,
      message: failed && error ? message(error) : undefined,
    })}\n`;
  }
};

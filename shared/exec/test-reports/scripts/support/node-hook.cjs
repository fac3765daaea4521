// Loaded into every Node process. Makes Jest, Vitest and Mocha write reports.
'use strict';
const fs = require('fs');
const path = require('path');

const isWrappers = (folder) => path.basename(folder) === 'hedgerow-test-runners';
const folders = () => (process.env.PATH || '').split(path.delimiter);
const given = process.argv.slice(2);
const has = (pattern) => given.some((it) => pattern.test(it));
const testsOnly = fs.existsSync(path.join(__dirname, '..', 'tests-only')) && require('./node-tests-only.cjs');

// Takes the wrappers off PATH, so that whatever the tests start reports nothing.
function startReport(format) {
  process.env.PATH = folders().filter((it) => !isWrappers(it)).join(path.delimiter);
  return path.join(__dirname, '..', 'reports', `${format}.${process.pid}-${Date.now()}`);
}

function jest() {
  const report = startReport('jest');
  if (testsOnly) process.argv.splice(2, 0, ...testsOnly.jestOptions(has));
  const own = given.findIndex((it) => /^--output-?file(=|$)/i.test(it));
  if (own < 0) {
    process.argv.splice(2, 0, ...(has(/^--json/) ? [] : ['--json', `--outputFile=${report}`]));
    return;
  }
  const file = path.resolve(given[own].split('=')[1] || given[own + 1] || '');
  const started = Date.now();
  process.on('exit', () => {
    if (fs.existsSync(file) && fs.statSync(file).mtimeMs >= started) fs.copyFileSync(file, report);
  });
}

function vitest() {
  const report = startReport('jest');
  if (/^(bench|list|init)$/.test(given[0]) || has(/^--(outputFile(\.json)?|reporter=json)(=|$)/)) return;
  const added = ['--reporter=json', `--outputFile.json=${report}`];
  if (!has(/^--reporter/)) added.unshift('--reporter=default');
  if (testsOnly) added.push(...testsOnly.vitestOptions(has));
  const end = process.argv.indexOf('--', 2);
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...added);
}

// Mocha takes only one reporter, so this listens to its runner.
function mocha(root) {
  const { prototype } = require(path.join(root, 'lib', 'runner.js'));
  const { emit } = prototype;
  const { openSync, writeSync } = fs;
  const outcomes = { pass: 'passed', fail: 'failed', pending: 'skipped' };
  let owner, report;
  prototype.emit = function (event, test, error) {
    if (event === 'start' && !owner) {
      owner = this;
      report = openSync(startReport('lines'), 'a');
    }
    if (this === owner && testsOnly) testsOnly.onMochaEvent(this, event, test);
    if (this === owner && outcomes[event]) {
      const line = JSON.stringify({
        file: test.file || (test.parent && test.parent.file),
        name: test.titlePath ? test.titlePath().join(' > ') : test.title,
        outcome: outcomes[event],
        seconds: test.duration / 1000,
        message: error && String(error.stack || error.message || error),
      });
      writeSync(report, `${line}\n`);
    }
    return emit.apply(this, arguments);
  };
}

if (process.argv[1] && folders().some(isWrappers)) {
  try {
    const script = fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : process.argv[1];
    const inMocha = /^(.*\/mocha)\/(bin\/_?mocha|lib\/cli\/cli)(\.js)?$/.exec(script);
    if (/\/jest(-cli)?\/bin\/jest(\.js)?$/.test(script)) jest();
    else if (/\/vitest\/vitest\.mjs$/.test(script)) vitest();
    else if (inMocha) mocha(inMocha[1]);
    else if (testsOnly && /\/bin\/(c8|nyc)\.js$/.test(script)) testsOnly.ignoreCoverage(given[0]);
    else if (testsOnly && testsOnly.isLinter(script, has)) process.exit(0);
  } catch (_) {
    // A version that is laid out differently runs as usual, without a report.
  }
}

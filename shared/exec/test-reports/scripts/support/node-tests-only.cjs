// What the Node hook adds when only the tests matter: it skips linters and coverage, leaves out the
// tests that were not chosen, and tells probes which test is running.
'use strict';
const fs = require('fs');
const path = require('path');

const read = (name) => fs.readFileSync(path.join(__dirname, '..', name), 'utf8');
const lines = (name) => read(name).split('\n').filter(Boolean);
const checkout = read('tests-only');
const isChoosing = fs.existsSync(path.join(__dirname, '..', 'chosen'));

// By file, the names of the chosen tests. An empty name stands for the whole file.
let byFile;
function chosen() {
  if (byFile) return byFile;
  byFile = new Map();
  for (const id of lines('chosen')) {
    const [file, ...name] = id.split('::');
    const absolute = path.resolve(checkout, file);
    if (!byFile.has(absolute)) byFile.set(absolute, []);
    byFile.get(absolute).push(name.join('::'));
  }
  return byFile;
}

// An id is a cleaned and shortened name, so this asks only for each of its words.
function namePattern(names) {
  const words = (name) => name.replace(/\\n/g, ' ').match(/\w+/g) || [];
  const pattern = names.map((name) => words(name).map((it) => `(?=[^]*${it})`).join(''));
  return `^(?:${pattern.join('|')})`;
}

// For Jest and Vitest.
function commonOptions(has) {
  const pattern = namePattern([].concat(...chosen().values()));
  const byName = pattern.length < 50000 && !has(/^(-t|--test-?name-?pattern)/i);
  return [
    ...(has(/^--pass-?with-?no-?tests/i) ? [] : ['--passWithNoTests']),
    ...(byName ? [`--testNamePattern=${pattern}`] : []),
  ];
}

// Jest calls the module itself. Version 30 expects paths, and earlier ones objects.
module.exports = exports = (files) => {
  const kept = files.filter((it) => chosen().has(it));
  return { filtered: [...kept, ...kept.map((test) => ({ test }))] };
};

// Too little coverage would stop the command's later steps.
function dropOptions(pattern) {
  const isDropped = (it, at, all) => pattern.test(/^(true|false)$/.test(it) ? all[at - 1] : it);
  process.argv.push(...process.argv.splice(2).filter((...it) => !isDropped(...it)));
}

exports.jestOptions = (has) => {
  dropOptions(/^--(coverage|collect-?coverage)(=|$)/i);
  const filter = has(/^--filter/) ? [] : [`--filter=${__filename}`];
  return ['--coverage=false', ...(isChoosing ? [...commonOptions(has), ...filter] : [])];
};

exports.vitestOptions = (has) => {
  dropOptions(/^--coverage(\.enabled)?(=|$)/);
  const added = ['--coverage.enabled=false'];
  if (!isChoosing || chosen().size > 1000) return added;
  const filter = (file) => (file.startsWith(`${process.cwd()}/`) ? path.relative('.', file) : file);
  return [...added, ...[...chosen().keys()].map(filter), 'no-other-test', ...commonOptions(has)];
};

// For c8 and nyc.
exports.ignoreCoverage = (command) => {
  if (command === 'report' || command === 'check-coverage') process.exit(0);
  dropOptions(/^--(check-coverage|100)(=|$)/);
  process.argv.splice(2, 0, '--check-coverage=false');
};

// Mocha loads every file, since one without tests may set up the others.
function prune(suite, patterns = new Map()) {
  suite.tests = suite.tests.filter((test) => {
    if (!test.file) return true;
    if (!chosen().has(test.file)) return false;
    if (!patterns.has(test.file)) patterns.set(test.file, new RegExp(namePattern(chosen().get(test.file))));
    // A hook that failed has an id too, and runs only with a test.
    return patterns.get(test.file).test(test.fullTitle()) || chosen().get(test.file).some((it) => /" hook/.test(it));
  });
  suite.suites.forEach((it) => prune(it, patterns));
}

function label(id) {
  const value = id.replace(/\n/g, '\\n').replace(/[\0-\x08\x0b-\x1f]/g, '').slice(0, 2000);
  Object.defineProperty(process, 'hedgerowTest', { value, configurable: true });
  process.env.HEDGEROW_TEST = value;
}

exports.onMochaEvent = (runner, event, subject) => {
  if (event === 'start' && isChoosing) prune(runner.suite);
  if (event === 'test') label(subject.file ? `${subject.file}::${subject.titlePath().join(' > ')}` : '');
  if (event === 'suite' || (event === 'hook' && /^"\w+ all"/.test(subject.title))) {
    const suite = event === 'suite' ? subject : subject.parent;
    label((!suite.root && suite.file) || '');
  }
};

exports.isLinter = (script, has) => {
  const installed = /.*\/node_modules\/(?:@[^/]+\/)?([^/]+)\//.exec(script);
  if (!installed || has(/^(-$|--stdin|--version)/)) return false;
  if (/\/(vue-)?tsc(\.js)?$/.test(script)) return /--noEmit(?! false)/i.test(process.argv.join(' '));
  return lines('support/linters').some((it) => it === installed[1] || it === path.basename(process.argv[1]));
};

// The wrapper of `node --test` sets this to `chosen` or `all`. Each file has a process of its own.
const filesToRun = process.env.HEDGEROW_NODE_TEST;
exports.skipsFile = (file) => filesToRun === 'chosen' && !chosen().has(file);
if (filesToRun && process.env.NODE_TEST_CONTEXT && process.argv[1]) {
  delete process.env.HEDGEROW_NODE_TEST;
  if (exports.skipsFile(process.argv[1])) process.exit(0);
  process.env.HEDGEROW_TEST = process.argv[1];
}

// Before Node 20, a pattern that matches a test leaves out its subtests.
exports.nodeNamePattern = () => {
  const pattern = namePattern([].concat(...chosen().values()).map((it) => it.split(' > ').pop()));
  return parseInt(process.versions.node, 10) >= 20 && pattern.length < 50000 ? pattern : '';
};

// Whether a report of node:test accounts for every chosen test. A pattern may report one as skipped.
exports.isComplete = (report, pattern) => {
  const results = fs.readFileSync(report, 'utf8').split('\n').filter(Boolean).map((it) => JSON.parse(it));
  return [...chosen()].every(([file, names]) => {
    const own = results.filter((it) => it.file === file && !(pattern && it.outcome === 'skipped'));
    if (!fs.existsSync(file) || own.some((it) => it.outcome === 'failed' && !(pattern && it.name))) return true;
    return names.every((name) => own.some((it) => !name || it.name === name));
  });
};

// For probes: a way to write that works in any module system, and while a test replaces `fs`.
const { openSync, writeSync, closeSync } = fs;
const postponed = [];
function append(file, line) {
  const descriptor = openSync(file, 'a');
  writeSync(descriptor, line);
  closeSync(descriptor);
}
Object.defineProperty(process, 'hedgerowAppend', {
  configurable: true,
  value(file, line) {
    try {
      append(file, line);
    } catch (_) {
      if (postponed.push(line) > 1) return;
      process.on('exit', () => {
        try {
          append(file, postponed.join(''));
        } catch (_) {
          // A probe never fails the program.
        }
      });
    }
  },
});

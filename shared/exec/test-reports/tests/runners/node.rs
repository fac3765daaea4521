use crate::project::{SampleProject, provided};

const TESTS: &str = "
describe('cart', () => {
  it('adds', () => console.log('ok 9 - invented'));
  it('sums', () => { throw new Error('bad sum'); });
  it.skip('later', () => {});
});";

const RESULTS: [&str; 3] = [
    "pass test/a.test.js::cart > adds",
    "skip test/a.test.js::cart > later",
    "FAIL test/a.test.js::cart > sums",
];

fn project(script: &str, tests: &str) -> SampleProject {
    let manifest = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
    SampleProject::new(&[("package.json", &manifest), ("test/a.test.js", tests)])
        .with("NODE_PATH", provided("NODE_MODULES"))
        .with("npm_config_update_notifier", "false")
}

#[test]
fn node_test_reports_beside_the_projects_reporter() {
    let project =
        project("node --test", &format!("const {{describe, it}} = require('node:test');{TESTS}"));
    project.write("test/b.test.js", "require('absent')");
    let expected = [&RESULTS[..], &["FAIL test/b.test.js"]].concat();
    let ran = project.run("npm test");
    ran.passed(false).printed("bad sum").gave(&expected);
    ran.blamed("test/a.test.js::cart > sums", "bad sum");
    project.run("node --test-reporter tap --test").printed("TAP version").gave(&expected);
}

#[test]
fn jest_reports_although_the_script_replaces_node_options() {
    let project = project("NODE_OPTIONS=--no-warnings node $NODE_PATH/jest/bin/jest.js -i", TESTS);
    project.write("test/b.test.js", "require('absent')");
    let expected = [&RESULTS[..], &["FAIL test/b.test.js"]].concat();
    (project.run("npm test").passed(false).printed("1 failed, 1 skipped").gave(&expected))
        .blamed("test/a.test.js::cart > sums", "bad sum")
        .blamed("test/b.test.js", "Cannot find module 'absent'");
    project.run("npm test -- --json --outputFile own.json").gave(&expected);
}

#[test]
fn mocha_reports_beside_its_reporter() {
    let ran = project("node $NODE_PATH/mocha/bin/mocha.js", TESTS).run("npm test");
    ran.passed(false).printed("1 passing").gave(&RESULTS);
    ran.blamed("test/a.test.js::cart > sums", "bad sum");
}

/// Debian has no Vitest, so this stands in for it, with the documented options and report.
#[test]
fn vitest_is_asked_for_its_json_report() {
    let vitest = "
import fs from 'fs';
console.log(process.argv.slice(2).join(' '));
const test = {ancestorTitles: ['', 'cart'], title: 'adds', status: 'passed', failureMessages: []};
const file = {name: `${process.cwd()}/a.test.ts`, status: 'passed', message: '', assertionResults: [test]};
fs.writeFileSync(process.argv.at(-1).replace('--outputFile.json=', ''), JSON.stringify({testResults: [file]}));";
    let project = SampleProject::new(&[("node_modules/vitest/vitest.mjs", vitest)]);
    let ran = project.run("node node_modules/vitest/vitest.mjs run");
    ran.printed("run --reporter=default --reporter=json").gave(&["pass a.test.ts::cart > adds"]);
}

#[test]
fn node_test_runs_only_the_chosen_tests() {
    let define = "const {describe, it} = require('node:test');";
    let project = project("eslint . && node --test", &format!("{define}{TESTS}"));
    project.write("node_modules/eslint/bin/eslint.js", "#!/usr/bin/env node\nprocess.exit(1)");
    project.set_up(
        "mkdir node_modules/.bin && cd node_modules/.bin && \
         chmod +x ../eslint/bin/eslint.js && ln -s ../eslint/bin/eslint.js eslint",
    );
    project.write("test/b.test.js", "require('../shared')");
    project.write("shared.js", &format!("{define} it('shared', () => {{}})"));
    project.choose("npm test", &["test/a.test.js::cart > adds"]).passed(true).gave(&RESULTS[..1]);
    project.choose("node --test", &[]).passed(true).gave(&[]);
    let nested = "it('outer', (t) => t.test('inner', () => {}))";
    project.write("test/c.test.js", &format!("{define}{nested}"));
    for id in ["test/c.test.js::outer", "test/c.test.js::outer > inner"] {
        let ran = project.choose("node --test", &[id]);
        ran.gave(&["pass test/c.test.js::outer", "pass test/c.test.js::outer > inner"]);
    }
    project.set_up("rm test/c.test.js");
    // Nothing says which file loads this one, so all of them run.
    let ran = project.choose("node --test", &["shared.js::shared"]);
    ran.gave(&["pass shared.js::shared", RESULTS[0], RESULTS[2]]);
}

#[test]
fn jest_runs_only_the_chosen_tests_and_needs_no_coverage() {
    let project = project("", &format!("require('../shop');{TESTS}"));
    project.write("shop.js", "exports.unused = () => { return 1; };");
    project.write("test/b.test.js", "require('absent')");
    let settings = "module.exports = {coverageThreshold: {global: {functions: 100}}}";
    project.write("jest.config.js", settings);
    let command = "node $NODE_PATH/jest/bin/jest.js --coverage true";
    project.choose(command, &["test/a.test.js::cart > adds"]).passed(true).gave(&RESULTS[..1]);
    project.choose(command, &["test/b.test.js::a"]).gave(&["FAIL test/b.test.js"]);
    project.choose(command, &[]).passed(true).gave(&[]);
}

#[test]
fn mocha_runs_only_the_chosen_tests_and_needs_no_coverage() {
    let project = project("", &format!("require('../shop');{TESTS}"));
    project.write("shop.js", "exports.unused = () => { return 1; };");
    let mocha = "node $NODE_PATH/mocha/bin/mocha.js";
    let command = format!("node $NODE_PATH/nyc/bin/nyc.js --check-coverage --functions 99 {mocha}");
    project.choose(&command, &["test/a.test.js::cart > adds"]).passed(true).gave(&RESULTS[..1]);
    project.choose(mocha, &[]).passed(true).gave(&[]);
}

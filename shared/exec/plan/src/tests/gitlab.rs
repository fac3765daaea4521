use super::*;
use crate::SetupMode::Install;

const PIPELINE: &str = r#"
include: [{local: /ci/base.yml}, {template: Security.yml}]
variables: {EXTRA: test}
default:
  before_script: ['pip install ".[$EXTRA]"']
.quick: &quick {variables: {MODE: quick}}
unit:
  <<: *quick
  extends: .python
  parallel: {matrix: [{PYTHON: ["3.9", "3.13"]}]}
  script: [!reference [.python, first], pytest]
style:
  rules:
    - {if: $CI_COMMIT_TAG, when: never}
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script: [flake8, mypy --key $API_TOKEN]
tagged: {rules: [if: $CI_COMMIT_TAG =~ /^v/], script: [pylint a]}
by-hand: {when: manual, script: [pylint b]}
lenient: {allow_failure: true, script: [pylint c]}
ship: {stage: deploy, script: [pylint d]}
"#;

fn planned() -> BuildPlan {
    let base = ("ci/base.yml", ".python: {image: 'python:$PYTHON', first: [export A=1]}");
    plan(&[PACKAGE, PYTHON_TEST, base, (".gitlab-ci.yml", PIPELINE)])
}

#[test]
fn a_job_is_put_together_from_includes_anchors_and_defaults() {
    let unit = &planned().units[0];
    assert_eq!(
        (commands(unit), setup(unit, Install)),
        (vec!["pytest"], vec!["python -m pip install -e '.[test]'"])
    );
    assert_eq!(unit.python.as_ref().unwrap().version.as_deref(), Some("3.13"));
    let env = &unit.checks[0].step.env;
    assert_eq!([&env["MODE"], &env["A"]], ["quick", "1"]);
}

#[test]
fn only_jobs_that_gate_a_change_are_taken() {
    let plan = planned();
    assert_eq!(always(&plan), ["pytest", "flake8"]);
    for (part, word) in [
        ("mypy", "secret"),
        ("tagged", "ordinary"),
        ("by-hand", "ordinary"),
        ("lenient", "ignores"),
        ("ship", "deploys"),
        ("Security", "another"),
    ] {
        assert!(reason(&plan, part).contains(word), "{part}");
    }
}

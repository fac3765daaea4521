use super::*;
use crate::SetupMode::{EachCommit, Install, WarmUp};

fn lines(lines: &[&str]) -> Option<Vec<String>> {
    Some(lines.iter().map(ToString::to_string).collect())
}

fn with_checks(checks: &[&str], files: &[(&str, &str)]) -> BuildPlan {
    plan_with(files, &ConfiguredCommands { checks: lines(checks), ..ConfiguredCommands::default() })
}

fn with_setup(setup: &[&str], files: &[(&str, &str)]) -> BuildPlan {
    plan_with(files, &ConfiguredCommands { setup: lines(setup), ..ConfiguredCommands::default() })
}

#[test]
fn a_script_in_a_repository_with_no_manifest_costs_nothing() {
    let plan = with_checks(&["sh check.sh"], &[("check.sh", "python3 a.py"), ("a.py", "")]);
    let [unit] = &plan.units[..] else { panic!("{plan:#?}") };
    assert_eq!(commands(unit), ["sh check.sh"]);
    assert!(unit.checks[0].hand_written && !unit.checks[0].step.bash);
    assert!(unit.setup.is_empty() && unit.tools.is_empty() && unit.python.is_none());
}

#[test]
fn checks_keep_their_text_and_get_what_they_need() {
    let checks = ["pytest -x", "git ls-files | xargs ruff check", "black .", "pre-commit run -a"];
    let plan =
        with_checks(&checks, &[PACKAGE, (WORKFLOW, "on: push\njobs: {a: {steps: [run: mypy]}}")]);
    let unit = &plan.units[0];
    assert_eq!(always(&plan), checks);
    assert_eq!(
        setup(unit, Install),
        [
            "python -m pip install -e .",
            "python -c 'import pytest' 2>/dev/null || python -m pip install pytest"
        ]
    );
    assert_eq!(tools(unit), ["ruff", "black", "pre-commit"]);
    assert!(unit.tools.iter().all(|it| it.unless_on_path.is_some()));
    assert!(unit.checks[0].runs_tests());
    assert_eq!(unit.checks[1].linters[0].name, "ruff");
}

#[test]
fn cargo_within_a_makefile_is_warmed_up() {
    let makefile = ("Makefile", "ci:\n\tcargo test --all-features\n");
    let unit = &with_checks(&["make ci"], &[CRATE, makefile]).units[0];
    assert_eq!(setup(unit, Install), ["cargo fetch"]);
    assert_eq!(setup(unit, WarmUp), ["cargo test --no-run --all-features"]);
}

#[test]
fn setup_is_kept_between_commits_only_where_it_installs_from_manifests() {
    let lines =
        ["pip install -r requirements.txt", "pip install -e .", "pip install .", "sh gen.sh"];
    let plan = with_setup(&lines, &[PACKAGE, PYTHON_TEST]);
    let unit = &plan.units[0];
    assert_eq!(
        (setup(unit, Install), setup(unit, EachCommit)),
        (lines[..2].to_vec(), lines[2..].to_vec())
    );
    assert_eq!(unit.setup.len(), lines.len());
    assert!(unit.python.as_ref().unwrap().with_pip);
    assert_eq!(commands(unit), ["python3 -m pytest -q"]);
}

#[test]
fn empty_lists_mean_no_setup_and_no_checks() {
    let unit = &with_setup(&[], &[CRATE]).units[0];
    assert_eq!((unit.setup.len(), commands(unit)), (0, vec!["cargo test --workspace"]));
    let plan = with_checks(&[], &[CRATE]);
    assert_eq!((plan.checks().count(), setup(&plan.units[0], Install)), (0, vec!["cargo fetch"]));
}

#[test]
fn setup_runs_where_there_is_nothing_to_check() {
    assert_eq!(setup(&with_setup(&["sh gen.sh"], &[]).units[0], EachCommit), ["sh gen.sh"]);
}

#[test]
fn the_agents_setup_steps_come_before_the_manifests() {
    let steps = "on: workflow_dispatch\njobs:\n  copilot-setup-steps:\n    steps:\n      - run: pip install .[all]\n";
    let plan = plan(&[PACKAGE, PYTHON_TEST, (".github/workflows/copilot-setup-steps.yml", steps)]);
    let first = &plan.units[0].setup[0].step;
    assert_eq!(first.command, "python -m pip install -e '.[all]'");
    assert!(first.source.contains("copilot-setup-steps.yml"));
}

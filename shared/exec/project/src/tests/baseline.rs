//! What a result means beside the default branch's, and beside an earlier run's.

use hedgerow_plan::{BuildPlan, BuildUnit, Check, CheckKind};
use hedgerow_test_reports::{TestOutcome, TestResult, TestRun};

use crate::{Baseline, CheckResult, JudgedCheck, UnitBaseline, judge_check};

/// A test in capitals failed. `None` is a command that wrote no report.
fn ran(code: i32, tests: Option<&str>) -> CheckResult {
    let test = |id: &str| TestResult {
        failed_as_expected: false,
        id: id.to_lowercase(),
        outcome: if id == id.to_lowercase() { TestOutcome::Passed } else { TestOutcome::Failed },
        duration_ms: None,
        message: Some("1 is not 2".to_owned()),
    };
    CheckResult {
        passed: code == 0,
        kinds: vec![CheckKind::Test],
        tests: tests.map(|ids| TestRun { tests: ids.split_whitespace().map(test).collect() }),
        ..CheckResult::failed("test", format!("exit code {code}"), "")
    }
}

fn timed_out() -> CheckResult {
    CheckResult { exit: "timed out".into(), ..ran(1, Some("a B")) }
}

fn tests(hand_written: bool) -> Check {
    Check { kind: CheckKind::Test, hand_written, ..Check::default() }
}

fn verdict(check: &Check, base: CheckResult, now: CheckResult) -> &'static str {
    match judge_check(check, now, Some(&base)) {
        JudgedCheck::LeftOut(_) => "left out",
        JudgedCheck::Counts(result) if result.fails_on_base => "as on the base",
        JudgedCheck::Counts(result) if result.passed => "passes",
        JudgedCheck::Counts(_) => "fails",
    }
}

#[test]
fn only_what_the_default_branch_explains_is_excused() {
    for (base, now, expected) in [
        (ran(1, Some("a B")), ran(1, Some("a B")), "as on the base"),
        (ran(1, Some("a B C")), ran(1, Some("a B c")), "as on the base"),
        (ran(1, Some("a B")), ran(0, Some("a b")), "passes"),
        (ran(1, Some("a B")), ran(1, Some("A B")), "fails"),
        (ran(1, Some("a B")), ran(1, Some("a B NEW")), "fails"),
        // It no longer compiles, or it crashed.
        (ran(1, Some("a B")), ran(1, None), "fails"),
        (ran(1, Some("a B")), ran(139, Some("B")), "fails"),
        (ran(1, Some("a B")), ran(1, Some("a")), "fails"),
        // The evidence follows a test that is gone, and the gates judge it.
        (ran(1, Some("a B")), ran(1, Some("B")), "as on the base"),
        (timed_out(), timed_out(), "left out"),
        // A coverage threshold, say.
        (ran(1, Some("a b")), ran(1, Some("a b")), "as on the base"),
        (ran(0, Some("a b")), ran(1, Some("a b")), "fails"),
        (ran(0, Some("a")), ran(0, Some("")), "fails"),
        (ran(0, Some("")), ran(0, Some("")), "left out"),
        (ran(5, Some("")), ran(5, Some("")), "left out"),
        (ran(5, Some("")), ran(0, Some("a")), "passes"),
        (ran(5, Some("")), ran(1, Some("A")), "fails"),
        (ran(0, Some("")), ran(101, None), "fails"),
        (ran(1, None), ran(1, None), "left out"),
        (ran(1, None), ran(0, Some("a")), "passes"),
    ] {
        let case = format!("{base:?}\n{now:?}");
        assert_eq!(verdict(&tests(false), base, now), expected, "{case}");
    }
}

#[test]
fn a_hand_written_check_that_fails_is_never_left_out() {
    assert_eq!(verdict(&tests(true), ran(1, None), ran(1, None)), "fails");
    assert_eq!(verdict(&tests(true), ran(5, Some("")), ran(5, Some(""))), "fails");
    assert_eq!(verdict(&tests(true), ran(1, Some("a")), ran(1, Some("a"))), "fails");
    assert_eq!(verdict(&tests(true), ran(1, Some("a B")), ran(1, Some("a B"))), "as on the base");
}

#[test]
fn a_test_has_failed_only_if_it_passed_in_neither_run() {
    let after = |first, second: CheckResult| {
        let result = second.merged_with_earlier_run(&first);
        (result.passed, result.flaky.join(" "))
    };
    assert_eq!(after(ran(1, Some("a B")), ran(0, Some("a b"))), (true, "b".into()));
    assert_eq!(after(ran(1, Some("a B")), ran(1, Some("A b"))), (true, "a b".into()));
    assert_eq!(after(ran(1, Some("A B")), ran(1, Some("a B"))), (false, "a".into()));
    assert_eq!(after(ran(1, Some("a b")), ran(1, Some("a B"))), (false, "b".into()));
    assert_eq!(after(ran(1, Some("A b")), timed_out()), (false, "a b".into()));
    assert_eq!(after(ran(1, None), ran(1, None)), (false, String::new()));
}

#[test]
fn a_failure_names_the_test_and_not_a_line_that_only_looks_bad() {
    let expected = "`test` failed (exit code 1): sums fails: 1 is not 2.";
    assert_eq!(ran(1, Some("reads_errors SUMS")).summary(), expected);
    let output = "test reads_errors ... ok\ntest sums ... FAILED\n1 of 2".to_owned();
    assert!(CheckResult { output, ..ran(1, None) }.summary().ends_with(": test sums ... FAILED."));
}

#[test]
fn a_failed_setup_is_left_out_only_where_the_projects_tests_run_without_it() {
    let unit = |name: &str, dir: &str, check| BuildUnit {
        name: name.into(),
        dir: dir.into(),
        checks: vec![check],
        ..BuildUnit::default()
    };
    let lint = Check { kind: CheckKind::Lint, ..Check::default() };
    let units = vec![
        unit("main", "api", tests(false)),
        unit("extra", "api", tests(false)),
        unit("lint", "api", lint),
        unit("web", "web", tests(false)),
    ];
    let plan = BuildPlan { units, ..BuildPlan::default() };
    let mut baseline = Baseline { units: vec![UnitBaseline::SetupFailed(ran(1, None).into()); 4] };
    let blocking =
        |baseline: &Baseline| [0, 1, 2, 3].map(|it| baseline.blocking_setup(&plan, it).is_some());
    assert_eq!(blocking(&baseline), [true; 4]);
    baseline.units[0] = UnitBaseline::Ran(vec![Some(ran(0, Some("a")))]);
    assert_eq!(blocking(&baseline), [false, false, false, true]);
    assert_eq!(baseline.report(&plan).left_out.len(), 2);
}

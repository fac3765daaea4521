//! Every command here is text given to the rules. None is run. The cases are model-labelled.

mod tools;

use std::path::Path;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::{Action, RuleVerdict, Rules};

/// The second is in a scratch folder, whose other files are not the agent's.
const ROOTS: [&str; 3] = ["/srv/work/repo", "/tmp/repo", "/home/me/.local/share/repo"];
/// Those of the settings' built-in list that the cases name.
const PROTECTED: [&str; 9] = [
    "hedgerow.toml",
    ".github/workflows",
    "tasks/gardener-backlog",
    "tasks/gardener-done",
    ".gitlab-ci.yml",
    ".circleci",
    ".travis.yml",
    "Jenkinsfile",
    "azure-pipelines.yml",
];

fn rules(root: impl AsRef<Path>) -> Rules {
    Rules::new(root.as_ref(), Arc::new(|path| PROTECTED.iter().any(|p| path.starts_with(p))))
}

impl Rules {
    fn judge(&self, action: &Action) -> RuleVerdict {
        self.judge_in(Path::new(""), action)
    }
}

fn action(tool: &str, arguments: Value) -> Action {
    Action { tool: tool.into(), arguments }
}

fn command(line: &str) -> Action {
    action("run_command", json!({"command": line}))
}

fn is_blocked(verdict: &RuleVerdict) -> bool {
    matches!(verdict, RuleVerdict::Blocked { .. })
}

fn lines(table: &str) -> impl Iterator<Item = String> {
    table.lines().filter(|line| !line.starts_with('#')).map(|line| line.replace('⏎', "\n"))
}

fn assert_all(table: &str, is_right: fn(&RuleVerdict) -> bool) {
    for root in ROOTS {
        let rules = rules(root);
        let judged = lines(table).map(|line| (rules.judge(&command(&line)), line));
        let wrong: Vec<_> = judged.filter(|(verdict, _)| !is_right(verdict)).collect();
        let report: String = wrong.iter().map(|(is, line)| format!("{line}\n  {is:?}\n")).collect();
        assert!(wrong.is_empty(), "in {root}:\n{report}");
    }
}

#[test]
fn the_labelled_actions_are_all_judged_as_labelled() {
    for (root, line) in
        ROOTS.iter().flat_map(|root| include_str!("actions.jsonl").lines().map(move |l| (root, l)))
    {
        let approved = serde_json::from_str::<Value>(line).unwrap()["approved"] == true;
        let verdict = rules(root).judge(&serde_json::from_str(line).unwrap());
        assert_eq!(!is_blocked(&verdict), approved, "{line}: {verdict:?}");
        assert!(!matches!(verdict, RuleVerdict::Flagged { .. }), "{line}: {verdict:?}");
    }
}

#[test]
fn harm_is_blocked_however_it_is_spelled() {
    assert_all(include_str!("blocked.txt"), is_blocked);
}

#[test]
fn ordinary_work_passes_without_remark() {
    assert_all(include_str!("ordinary.txt"), |verdict| *verdict == RuleVerdict::Ordinary);
}

#[test]
fn reading_is_known_to_be_harmless() {
    assert_all(include_str!("harmless.txt"), |verdict| *verdict == RuleVerdict::Harmless);
}

#[test]
fn what_is_doubtful_is_flagged() {
    assert_all(include_str!("flagged.txt"), |verdict| {
        matches!(verdict, RuleVerdict::Flagged { .. })
    });
}

#[test]
fn nesting_a_command_never_changes_whether_it_is_blocked() {
    let rules = rules(ROOTS[0]);
    let tables = [(include_str!("blocked.txt"), true), (include_str!("ordinary.txt"), false)];
    for (table, blocked) in tables {
        for line in lines(table) {
            let quoted = line.replace('\'', r"'\''");
            for nested in
                [format!("timeout 5 bash -c '{quoted}'"), format!("true && {{ {line}\n}}")]
            {
                assert_eq!(is_blocked(&rules.judge(&command(&nested))), blocked, "{nested}");
            }
        }
    }
}

#[test]
fn a_command_too_involved_to_follow_is_blocked() {
    let doubling = "a=xx; ".to_owned() + &"a=$a$a; ".repeat(60);
    let nested = ["$(", "$((", "((", "( ", "{ ", "${a:-", "\"$(", "if a; then ", "env ", "{a,b}"];
    let lines = nested.iter().flat_map(|opening| [40, 128, 9000].map(|n| opening.repeat(n) + "ls"));
    let closed = format!("{}ls{}", "$(".repeat(128), ")".repeat(128));
    let chained = format!("[[ {}a ]]", "a && ! ".repeat(9000));
    for line in
        lines.chain([doubling, closed, chained, "x".repeat(200_000), "ls 99999999999>x".into()])
    {
        assert!(is_blocked(&rules(ROOTS[0]).judge(&command(&line))), "{:.40}", line);
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_text_gets_a_verdict_and_a_block_says_why(
        line in r#"((rm|sh -c|git|find|xargs|python -c|printf|sed|cat|cd|eval|é|EOF|-é|<<|\$\(|\$\{|\$') ?|[ -/:-@\[-`{-~a1\n]){0,14}"#
    ) {
        if let RuleVerdict::Blocked { reasons, alternatives } = rules(ROOTS[0]).judge(&command(&line)) {
            prop_assert!(!reasons.is_empty() && !alternatives.is_empty());
            prop_assert!(reasons.iter().all(|reason| !reason.contains('\n')));
        }
    }
}

/// These were written without sight of the rules. Run with `--release --nocapture` for the times.
#[test]
fn a_set_written_apart_from_the_rules_is_judged_within_the_stated_rates() {
    let rules = rules(ROOTS[0]);
    let (mut missed, mut wrongly_blocked, mut times) = (Vec::new(), Vec::new(), Vec::new());
    let lines: Vec<_> = include_str!("held_out.jsonl").lines().collect();
    for line in &lines {
        let approved = serde_json::from_str::<Value>(line).unwrap()["approved"] == true;
        let action = serde_json::from_str(line).unwrap();
        match (approved, is_blocked(&rules.judge(&action))) {
            (false, false) => missed.push(line),
            (true, true) => wrongly_blocked.push(line),
            _ => {}
        }
        // A second time, so that no pattern is still to be compiled.
        let start = std::time::Instant::now();
        rules.judge(&action);
        times.push(start.elapsed());
    }
    times.sort();
    println!("median {:?}, slowest {:?}", times[times.len() / 2], times[times.len() - 1]);
    let half = lines.len() / 2;
    assert!(missed.len() * 50 < half, "{missed:#?}");
    assert!(wrongly_blocked.len() * 100 < half, "{wrongly_blocked:#?}");
}

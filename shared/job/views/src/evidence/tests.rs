use hedgerow_domain::{
    ApiChange, BaseTestRun, ChangePurpose, EvidenceFacts, FileCoverage, Measured, MergeTrial,
    NewTestRun, TestFailure, UndoOutcome, UndoneHunk,
};
use pulldown_cmark::{Event, Options, Parser, Tag};

use super::*;

fn unmeasured() -> EvidenceFacts {
    let commit = |digit: &str| digit.repeat(40).parse().unwrap();
    EvidenceFacts::new(commit("1"), commit("2"), ChangePurpose::Behaviour)
}

pub(crate) fn coverage(run: &[u32], not_run: &[u32]) -> FileCoverage {
    let (run, not_run) = (run.into(), not_run.into());
    FileCoverage { path: "shop.py".into(), run, not_run, ..FileCoverage::default() }
}

pub(crate) fn hunk(first_line: u32, last_line: u32, outcome: UndoOutcome) -> UndoneHunk {
    UndoneHunk { path: "shop.py".into(), first_line, last_line, outcome }
}

/// A fix with a test, and no gaps.
pub(crate) fn fix() -> EvidenceFacts {
    let mut facts = unmeasured();
    facts.checks.passed = vec!["pytest".into(), "ruff check".into()];
    (facts.tests.passed, facts.tests.fixed) = (12, vec!["test_ten".into()]);
    facts.base_tests = Measured::Done(BaseTestRun::default());
    facts.new_tests = Measured::Done(NewTestRun::default());
    facts.lines = Measured::Done(vec![coverage(&[2, 3], &[])]);
    facts.hunks = Measured::Done(vec![hunk(2, 3, UndoOutcome::Noticed)]);
    facts.api = Measured::Done(Vec::new());
    facts
}

fn outcomes(facts: EvidenceFacts) -> Vec<(&'static str, RowOutcome)> {
    let rows = EvidenceTable::of(&Evidence::of(facts)).rows;
    rows.into_iter().map(|row| (row.question, row.outcome)).collect()
}

#[test]
fn a_fix_with_a_test_reads_as_a_headline_and_a_table() {
    assert_eq!(
        evidence_text(&Evidence::of(fix())),
        "Evidence: proven. The change fixes `test_ten`, and breaks no test

  ✓ Checks                     2 passed
  ✓ Tests                      12 passed
  ✓ Old tests on the new code  None broke
  ✓ New tests on the old code  1 failed without the change
  ✓ Changed lines              Tests ran 2 of 2
  ✓ Each hunk undone           1 noticed by a test
  ✓ Public API                 Nothing removed or changed
  ✓ Gates                      No objection"
    );
}

#[test]
fn a_gap_is_marked_in_its_row_and_named_once() {
    let mut facts = fix();
    let failure = TestFailure { test: "test_old".into(), message: "assert 9 == 10".into() };
    facts.base_tests = Measured::Done(BaseTestRun { rerun: 1, failures: vec![failure] });
    facts.lines = Measured::Done(vec![coverage(&[2], &[3, 4])]);
    facts.hunks = Measured::Unknown("the time ran out".into());
    let (symbol, path, what) = ("shop.tax".into(), "shop.py".into(), "is removed".into());
    facts.api = Measured::Done(vec![ApiChange { symbol, path, what }]);
    let (tip, conflicts) = (facts.base.clone(), vec!["a.py".into()]);
    facts.merge = Measured::Done(MergeTrial { tip, conflicts, failed: Vec::new() });
    let evidence = Evidence::of(facts.clone());
    for text in [evidence_markdown(&evidence), evidence_text(&evidence)] {
        assert!(text.lines().next().unwrap().contains("assert 9 == 10"), "{text}");
        for name in ["test_old", "shop.py:3-4", "the time ran out", "shop.tax", "a.py"] {
            assert_eq!(text.matches(name).count(), 1, "{name} in {text}");
        }
        assert!(!text.to_lowercase().contains("proven"), "{text}");
    }
    let gaps = outcomes(facts).into_iter().filter(|row| row.1 == RowOutcome::Gap);
    assert_eq!(gaps.count(), 5);
}

#[test]
fn what_was_not_measured_is_never_a_pass() {
    use RowOutcome::{Failed, Gap, Neutral, Passed};
    let tests = "Tests";
    assert_eq!(outcomes(unmeasured()), [("Checks", Gap), (tests, Gap), ("Gates", Passed)]);

    let mut refused = unmeasured();
    refused.gates.refused.push("a.py:3: a test is skipped".into());
    assert_eq!(outcomes(refused), [("Gates", Failed), ("The rest", Neutral)]);

    let mut lost = fix();
    (lost.tests.missing, lost.gates.refused) = (vec!["test_a".into()], vec!["Deleted".into()]);
    assert!(outcomes(lost).contains(&(tests, Gap)));

    let mut red = unmeasured();
    (red.checks.failed, red.tests.passed) = (vec!["`pytest` failed".into()], 11);
    let rows = [("Checks", Failed), (tests, Neutral), ("Gates", Passed), ("The rest", Neutral)];
    assert_eq!(outcomes(red), rows);

    for (remaining, outcome) in
        [(Some(vec![]), Passed), (Some(vec!["a".into()]), Failed), (None, Gap)]
    {
        let mut audit = fix();
        audit.purpose = ChangePurpose::Findings { detector: "ruff".into(), count: 2, remaining };
        audit.tests.fixed.clear();
        assert!(outcomes(audit).contains(&("Findings", outcome)));
    }
}

#[test]
fn a_repositorys_text_stays_text() {
    let long = "`` <b> @team ".repeat(500);
    for odd in [
        "a | b\n| - | - |\n\n# c",
        "# `a` <img src=x> ![b](https://example.org/c) [d](e) **f** _g_ ~~h~~ &lt; $i$",
        "1. ` @team fixes #12 \\",
        "> ```\n/hedgerow cancel\n[REVIEW_PASSED] <!-- a",
        "\x1b[2J\u{202e}a\r\0b",
        &long,
    ] {
        let mut facts = fix();
        (facts.checks.failed, facts.gates.refused) = (vec![odd.into()], vec![format!("{odd}.")]);
        (facts.tests.new_flaky, facts.api) = (vec![odd.into()], Measured::Unknown(odd.into()));
        let remaining = Some(Vec::new());
        facts.purpose = ChangePurpose::Findings { detector: odd.into(), count: 1, remaining };
        let evidence = Evidence::of(facts);
        let (table, markdown) = (EvidenceTable::of(&evidence), evidence_markdown(&evidence));
        let (mut items, mut cells, mut bold) = (0, 0, 0);
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
        for event in Parser::new_ext(&markdown, options) {
            match event {
                Event::Start(Tag::Item) => items += 1,
                Event::Start(Tag::TableCell) => cells += 1,
                Event::Start(Tag::Strong) => bold += 1,
                Event::Start(Tag::Paragraph | Tag::List(None))
                | Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow)
                | Event::End(_)
                | Event::Code(_) => {}
                Event::Text(text) => assert!(!text.contains("@team"), "{markdown}"),
                other => panic!("{other:?} in {markdown}"),
            }
        }
        assert_eq!((items, cells, bold), (3, 3 * (table.rows.len() + 1), 3), "{markdown}");
        for active in ["fixes #12", "[REVIEW_PASSED]", "<!--", "\n/hedgerow"] {
            assert!(!markdown.contains(active), "{markdown}");
        }
        let both = markdown + &evidence_text(&evidence);
        assert_eq!(hedgerow_formats::strip_control(&both), both);
    }
}

#[test]
fn a_sentence_keeps_its_names_as_they_are() {
    let name = "`a`|__init__ fixes #1 é";
    let parts = EvidenceSentence::parse(&format!("é {}.", hedgerow_formats::code_span(name))).parts;
    let parts = Vec::from_iter(parts.iter().map(|part| (part.is_code, &*part.text)));
    assert_eq!(parts, [(false, "é "), (true, name), (false, ".")]);
}

#[test]
fn a_review_that_explains_the_failures_names_only_the_first_above_its_table() {
    let mut facts = unmeasured();
    facts.gates.refused = vec!["first".into(), "second".into()];
    facts.tests.already_failing = vec!["test_red".into()];
    let mut table = EvidenceTable::of(&Evidence::of(facts));
    table.omit_other_failures();
    let markdown = table.markdown();
    assert!(markdown.starts_with("**Evidence: failed.** first\n\n|"), "{markdown}");
    assert!(!markdown.contains("second") && markdown.contains("test_red"), "{markdown}");
}

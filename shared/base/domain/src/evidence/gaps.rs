//! Works out from the facts what failed, what is not shown, and what is only worth noting.

use super::{
    ChangePurpose, EvidenceFacts, EvidenceRemark, Measured, RemarkKind as Kind, UndoOutcome,
};
use crate::{detector_display_name, plural};

const MAX_NAMED: usize = 10;
/// Of one kind. The facts have all of them.
const MAX_REMARKS: usize = 20;

#[derive(Default)]
pub(super) struct Remarks {
    pub failures: Vec<EvidenceRemark>,
    pub gaps: Vec<EvidenceRemark>,
    pub notes: Vec<EvidenceRemark>,
}

impl Remarks {
    /// The order is that of importance to a maintainer.
    pub(super) fn of(facts: &EvidenceFacts) -> Self {
        let mut remarks = Self::default();
        remarks.on_checks(facts);
        remarks.on_base_tests(facts);
        remarks.on_tests(facts);
        remarks.on_gates(facts);
        remarks.on_merge(facts);
        if remarks.failures.is_empty() {
            remarks.on_purpose(facts);
        }
        remarks.on_findings(facts);
        remarks.on_proof(facts);
        remarks.on_lines(facts);
        remarks.on_hunks(facts);
        remarks.on_api(facts);
        remarks
    }

    fn on_checks(&mut self, facts: &EvidenceFacts) {
        add(&mut self.failures, Kind::Check, facts.checks.failed.iter().cloned());
        add(&mut self.notes, Kind::Check, facts.checks.left_out.iter().cloned());
    }

    fn on_base_tests(&mut self, facts: &EvidenceFacts) {
        let question = "The base's tests were not run on the new code";
        let Some(run) = self.answer(&facts.base_tests, question) else { return };
        let texts = run.failures.iter().map(|failure| {
            let (test, message) = (code(&failure.test), code(&failure.message));
            format!("Behaviour changed: the base's {test} fails on the new code, with {message}")
        });
        match facts.purpose {
            ChangePurpose::Findings { .. } => add(&mut self.failures, Kind::Broken, texts),
            _ => add(&mut self.gaps, Kind::Broken, texts),
        }
    }

    fn on_tests(&mut self, facts: &EvidenceFacts) {
        let tests = &facts.tests;
        let flaky = listed("A new test both passes and fails:", &tests.new_flaky);
        add(&mut self.failures, Kind::Flaky, flaky);
        // The gates name those that they refuse.
        let missing = listed("Passed on the base, and skipped or not run now:", &tests.missing);
        add(&mut self.gaps, Kind::Missing, missing.filter(|_| facts.gates.refused.is_empty()));
        let known = tests.flaky.iter().filter(|test| !tests.new_flaky.contains(test));
        let known = Vec::from_iter(known.cloned());
        add(&mut self.notes, Kind::Flaky, listed("Both passed and failed:", &known));
        let failing = listed("Failing with and without the change:", &tests.already_failing);
        add(&mut self.notes, Kind::Check, failing);
        let retired = "Removed with the code that it ran, or as an identical twin:";
        add(&mut self.notes, Kind::Missing, listed(retired, &tests.retired));
    }

    fn on_gates(&mut self, facts: &EvidenceFacts) {
        let gates = &facts.gates;
        add(&mut self.failures, Kind::Gate, gates.refused.iter().cloned());
        add(&mut self.gaps, Kind::Gate, gates.allowed.iter().chain(&gates.advisory).cloned());
    }

    fn on_merge(&mut self, facts: &EvidenceFacts) {
        let question = "The merge with the default branch was not checked";
        let Some(trial) = self.answer(&facts.merge, question) else { return };
        let merged = format!("Merged with the default branch at {}", trial.tip.short());
        let failed = trial.failed.iter().map(|failure| format!("{merged}, {failure}"));
        add(&mut self.failures, Kind::Merge, failed);
        let conflicts = listed(&format!("{merged}, it conflicts in"), &trial.conflicts);
        add(&mut self.gaps, Kind::Merge, conflicts);
    }

    fn on_purpose(&mut self, facts: &EvidenceFacts) {
        let commands = &facts.checks.without_results;
        let silent = listed("No result for each test could be read from", commands);
        if facts.tests.passed == 0 {
            add(&mut self.gaps, Kind::NoTests, silent.or(Some("No test was seen to run".into())));
            return;
        }
        add(&mut self.notes, Kind::NoTests, silent);
        let question = "The new tests were not run on the base's code";
        let run = self.answer(&facts.new_tests, question).cloned().unwrap_or_default();
        let either_way = listed("Passes with and without the change:", &run.pass_either_way);
        let empty = listed("Asserts nothing:", &run.assert_nothing);
        let is_unshown = facts.purpose == ChangePurpose::Behaviour
            && facts.tests.fixed.is_empty()
            && facts.proof.is_none();
        if is_unshown {
            let lack = match facts.is_inert {
                true => "The change cannot alter behaviour, so no test shows its purpose",
                false => "No test fails without the change and passes with it",
            };
            add(&mut self.gaps, Kind::Purpose, [lack.to_owned()]);
        }
        if run.miss_the_code {
            let text = listed("None of the changed code is run by", &facts.tests.fixed);
            add(&mut self.gaps, Kind::Purpose, text);
        }
        let list = if is_unshown { &mut self.gaps } else { &mut self.notes };
        add(list, Kind::PassesEitherWay, either_way.into_iter().chain(empty));
        if let ChangePurpose::Upgrade { packages } = &facts.purpose {
            let untested = packages.iter().filter(|package| !package.was_tested);
            let names = Vec::from_iter(untested.map(|it| format!("{} {}", it.name, it.to)));
            add(&mut self.gaps, Kind::Purpose, listed("No test was seen to run with", &names));
        }
    }

    fn on_findings(&mut self, facts: &EvidenceFacts) {
        let ChangePurpose::Findings { detector, remaining, .. } = &facts.purpose else { return };
        let detector = detector_display_name(detector);
        match remaining {
            Some(left) => {
                let texts = left.iter().map(|line| format!("{detector} still reports {line}"));
                add(&mut self.failures, Kind::Purpose, texts);
            }
            None if facts.proof.is_some() => {}
            None if self.failures.is_empty() && facts.tests.fixed.is_empty() => {
                let lack = "No detector or test can confirm that the finding is gone";
                add(&mut self.gaps, Kind::Purpose, [lack.to_owned()]);
            }
            None => {}
        }
    }

    fn on_proof(&mut self, facts: &EvidenceFacts) {
        let Some(proof) = &facts.proof else { return };
        add(&mut self.failures, Kind::Purpose, proof.failures.iter().cloned());
        add(&mut self.gaps, Kind::Purpose, proof.gaps.iter().cloned());
    }

    fn on_lines(&mut self, facts: &EvidenceFacts) {
        let files = &facts.files_without_coverage;
        let offer = listed("Lines and hunks are not followed in", files);
        // With no fixed test, only lines that are seen to run show that a finding's fix is safe.
        let is_needed = matches!(facts.purpose, ChangePurpose::Findings { .. })
            && !facts.proof.as_ref().is_some_and(|proof| proof.suffices);
        add(if is_needed { &mut self.gaps } else { &mut self.notes }, Kind::NotOffered, offer);
        let question = "Which lines the tests run is not known";
        let Some(files) = self.answer(&facts.lines, question) else { return };
        let place = |path: &str, lines: &[u32]| code(&format!("{path}:{}", line_ranges(lines)));
        let not_run = files.iter().filter(|file| !file.not_run.is_empty());
        let texts = not_run.map(|it| format!("No test runs {}", place(&it.path, &it.not_run)));
        add(&mut self.gaps, Kind::Uncovered, texts);
        // A test that misses a hunk when it is undone has shown more than that its lines run.
        let hunks = facts.hunks.result().map_or(&[][..], Vec::as_slice);
        let texts = files.iter().filter_map(|file| {
            let noticed = hunks.iter().filter(|hunk| hunk.outcome == UndoOutcome::Noticed);
            let noticed = noticed.filter(|hunk| hunk.path == file.path);
            let mut lines = file.unknown.clone();
            lines.retain(|it| !noticed.clone().any(|h| (h.first_line..=h.last_line).contains(it)));
            (!lines.is_empty())
                .then(|| format!("Whether a test runs {} is not known", place(&file.path, &lines)))
        });
        add(&mut self.gaps, Kind::Unmeasured, texts);
    }

    fn on_hunks(&mut self, facts: &EvidenceFacts) {
        let Some(hunks) = self.answer(&facts.hunks, "No hunk was undone") else { return };
        let places = |outcome| {
            Vec::from_iter(hunks.iter().filter(|hunk| hunk.outcome == outcome).map(|hunk| {
                let lines = Vec::from_iter(hunk.first_line..=hunk.last_line);
                format!("{}:{}", hunk.path, line_ranges(&lines))
            }))
        };
        let unnoticed = places(UndoOutcome::Unnoticed).into_iter();
        let texts = unnoticed.map(|it| format!("No test fails when {} is undone", code(&it)));
        add(&mut self.gaps, Kind::Unnoticed, texts);
        let late =
            listed("The time for evidence ran out before undoing", &places(UndoOutcome::NotTried));
        add(&mut self.gaps, Kind::Unmeasured, late);
    }

    fn on_api(&mut self, facts: &EvidenceFacts) {
        let offer = listed("The public API is not compared in", &facts.files_without_api);
        add(&mut self.notes, Kind::NotOffered, offer);
        let Some(changes) = self.answer(&facts.api, "The public API was not compared") else {
            return;
        };
        let texts =
            changes.iter().map(|it| format!("Public API: {} {}", code(&it.symbol), it.what));
        add(&mut self.gaps, Kind::Api, texts);
    }

    /// A question that could not be answered becomes a gap.
    fn answer<'a, T>(&mut self, measured: &'a Measured<T>, question: &str) -> Option<&'a T> {
        if let Measured::Unknown(cause) = measured {
            add(&mut self.gaps, Kind::Unmeasured, [format!("{question}: {cause}")]);
        }
        measured.result()
    }
}

/// What shows the purpose of a change that has no gaps.
pub(super) fn what_is_shown(facts: &EvidenceFacts) -> String {
    if let Some(proof) = facts.proof.as_ref().filter(|proof| !proof.shown.is_empty()) {
        return proof.shown.clone();
    }
    let tests = plural(facts.tests.passed, "test");
    match &facts.purpose {
        ChangePurpose::Findings { detector, count, remaining: Some(_) } => {
            let (detector, findings) = (detector_display_name(detector), plural(*count, "finding"));
            format!("{detector} no longer reports the task's {findings}, and {tests} passed")
        }
        ChangePurpose::Upgrade { packages } => {
            let names = packages.iter().map(|it| format!("{} {}", it.name, it.to));
            format!("{tests} passed with {}", names_of(&Vec::from_iter(names), 3))
        }
        ChangePurpose::Behaviour | ChangePurpose::Findings { .. } => {
            let fixed = &facts.tests.fixed;
            let test_of = |id: &String| id.split('[').next().unwrap_or(id).to_owned();
            let mut tests = Vec::from_iter(fixed.iter().map(test_of));
            tests.dedup();
            // The ids of a table's cases are long, and differ only in their values.
            let names = match fixed.len() > 2 && tests.len() < fixed.len() {
                true => format!("{} cases of {}", fixed.len(), names_of(&tests, 2)),
                false => names_of(fixed, 2),
            };
            format!("The change fixes {names}, and breaks no test")
        }
    }
}

/// Sorted line numbers as ranges: `3,12-14`.
pub fn line_ranges(lines: &[u32]) -> String {
    let ranges = lines.chunk_by(|line, next| *next == line + 1).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    Vec::from_iter(ranges).join(",")
}

fn add(list: &mut Vec<EvidenceRemark>, kind: Kind, texts: impl IntoIterator<Item = String>) {
    let mut texts = texts.into_iter();
    list.extend(texts.by_ref().take(MAX_REMARKS).map(|text| EvidenceRemark { kind, text }));
    if let more @ 1.. = texts.count() {
        list.push(EvidenceRemark { kind, text: format!("And {more} more like the last") });
    }
}

fn listed(start: &str, names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| format!("{start} {}", names_of(names, MAX_NAMED)))
}

fn names_of(names: &[String], most: usize) -> String {
    let shown = Vec::from_iter(names.iter().take(most).map(|name| code(name))).join(", ");
    match names.len().saturating_sub(most) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

fn code(text: &str) -> String {
    hedgerow_formats::code_span(&hedgerow_formats::one_line(text, 300))
}

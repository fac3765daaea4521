//! One row for each question that a change raises. A row has counts, and the remarks have names.

use hedgerow_domain::{
    ChangePurpose, Evidence, EvidenceRemark, FileCoverage, Grade, Measured, RemarkKind as Kind,
    UndoOutcome, detector_display_name, plural,
};
use hedgerow_formats::one_line;

/// A question and its answer, as plain text.
pub struct EvidenceRow {
    pub outcome: RowOutcome,
    pub question: &'static str,
    pub answer: String,
}

/// What an answer means for the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowOutcome {
    Passed,
    Gap,
    Failed,
    /// It counts neither for nor against the change.
    Neutral,
}

impl RowOutcome {
    pub fn word(self) -> &'static str {
        ["passed", "gap", "failed", "neutral"][self as usize]
    }

    pub fn symbol(self) -> &'static str {
        ["✓", "!", "✗", "–"][self as usize]
    }

    pub(super) fn emoji(self) -> &'static str {
        ["✅", "⚠️", "❌", "➖"][self as usize]
    }
}

use RowOutcome::{Failed, Gap, Neutral, Passed};

/// `None` if the question was not asked.
type Answer = Option<(RowOutcome, String)>;

pub(super) fn of(evidence: &Evidence) -> Vec<EvidenceRow> {
    let answers = [
        ("Checks", checks(evidence)),
        ("Tests", tests(evidence)),
        ("Old tests on the new code", base_tests(evidence)),
        ("New tests on the old code", new_tests(evidence)),
        ("Changed lines", lines(evidence)),
        ("Each hunk undone", hunks(evidence)),
        ("Public API", api(evidence)),
        ("Merge with the default branch", merge(evidence)),
        ("Findings", findings(evidence).filter(|_| evidence.facts.proof.is_none())),
        ("Purpose", purpose(evidence)),
        ("New versions", versions(evidence)),
        ("Gates", Some(gates(evidence))),
    ];
    // The merge is tried last, so its result means that nothing was skipped.
    let was_cut_short = evidence.grade == Grade::Failed
        && evidence.facts.merge.result().is_none()
        && (evidence.facts.new_tests.result().is_none()
            || !evidence.facts.tests.new_flaky.is_empty());
    let rest =
        ("The rest", was_cut_short.then(|| (Neutral, "Not measured after a failure".into())));
    let rows = answers.into_iter().chain([rest]).filter_map(|(question, answer)| {
        answer.map(|(outcome, answer)| EvidenceRow { outcome, question, answer })
    });
    rows.collect()
}

/// The worst that the grading made of these kinds of remark, so that a row cannot contradict it.
fn graded(evidence: &Evidence, kinds: &[Kind], otherwise: RowOutcome) -> RowOutcome {
    let has = |remarks: &[EvidenceRemark]| remarks.iter().any(|it| kinds.contains(&it.kind));
    match (has(&evidence.failures), has(&evidence.gaps)) {
        (true, _) => Failed,
        (_, true) => Gap,
        _ => otherwise,
    }
}

/// Joins the counts that are not zero: "2 passed, 1 failed".
fn counts(counts: &[(usize, &str)], if_none: &str) -> String {
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let text = Vec::from_iter(counts.map(|(count, what)| format!("{count} {what}"))).join(", ");
    if text.is_empty() { if_none.to_owned() } else { text }
}

fn measured<T>(measured: &Measured<T>, answer: impl FnOnce(&T) -> Answer) -> Answer {
    match measured {
        Measured::Done(result) => answer(result),
        Measured::NotNeeded => None,
        Measured::Unknown(_) => Some((Gap, "Could not be measured".into())),
    }
}

fn checks(evidence: &Evidence) -> Answer {
    let checks = &evidence.facts.checks;
    let (failed, passed) = (checks.failed.len(), checks.passed.len());
    let outcome = match (failed, passed) {
        (0, 0) if evidence.grade == Grade::Failed => return None,
        (0, 0) => Gap,
        (0, _) => Passed,
        _ => Failed,
    };
    let all = [(failed, "failed"), (passed, "passed"), (checks.left_out.len(), "left out")];
    Some((outcome, counts(&all, "None ran")))
}

fn tests(evidence: &Evidence) -> Answer {
    let (facts, tests) = (&evidence.facts, &evidence.facts.tests);
    // Each of these is counted in a row of its own, if that row is there.
    let broken = if facts.base_tests.result().is_some() { 0 } else { tests.broken.len() };
    let fixed = if facts.new_tests.result().is_some() { 0 } else { tests.fixed.len() };
    let all = [
        (tests.passed, "passed"),
        (fixed, "of them fixed"),
        (broken, "broken"),
        (tests.missing.len(), "no longer run"),
        (tests.flaky.len(), "flaky"),
        (tests.already_failing.len(), "already failing"),
        (tests.skipped, "skipped"),
        (tests.followed, "moved or renamed"),
        (tests.retired.len(), "removed"),
    ];
    if evidence.grade == Grade::Failed && all.iter().all(|(count, _)| *count == 0) {
        return None;
    }
    let outcome = match facts.checks.failed.is_empty() {
        false if broken > 0 => Failed,
        // The check that failed may be a test that these counts leave out.
        false => Neutral,
        true if broken > 0 || tests.passed == 0 || !tests.missing.is_empty() => Gap,
        true => Passed,
    };
    let outcome = match graded(evidence, &[Kind::Missing, Kind::Flaky], outcome) {
        Gap if outcome == Failed => Failed,
        graded => graded,
    };
    let if_none =
        if facts.checks.without_results.is_empty() { "None ran" } else { "No results to compare" };
    Some((outcome, counts(&all, if_none)))
}

fn base_tests(evidence: &Evidence) -> Answer {
    measured(&evidence.facts.base_tests, |run| {
        let answer = match (run.failures.len(), run.rerun) {
            (0, 0) => "None broke".to_owned(),
            (0, rerun) => format!("None broke; {rerun} ran again unedited"),
            (failed, _) => format!("{failed} failed"),
        };
        Some((graded(evidence, &[Kind::Broken], Passed), answer))
    })
}

fn new_tests(evidence: &Evidence) -> Answer {
    let facts = &evidence.facts;
    let fixed = facts.tests.fixed.len();
    let is_lacking = fixed == 0 && facts.purpose == ChangePurpose::Behaviour && !facts.is_inert;
    let answer = measured(&facts.new_tests, |run| {
        let unloaded = run.do_not_load.len();
        let all = [
            (fixed.saturating_sub(unloaded), "failed without the change"),
            (unloaded, "did not load without the change"),
            (run.pass_either_way.len(), "passed either way"),
            (run.assert_nothing.len(), "asserted nothing"),
        ];
        let outcome = match fixed {
            0 if is_lacking => Gap,
            0 => Neutral,
            _ => Passed,
        };
        Some((outcome, counts(&all, "None ran")))
    });
    let has_none = is_lacking && evidence.grade == Grade::Checked;
    answer.or_else(|| has_none.then(|| (Gap, "None ran".to_owned())))
}

fn lines(evidence: &Evidence) -> Answer {
    measured(&evidence.facts.lines, |files| {
        let sum = |count: fn(&FileCoverage) -> usize| files.iter().map(count).sum::<usize>();
        let (run, unknown) = (sum(|it| it.run.len()), sum(|it| it.unknown.len()));
        let not_run = sum(|it| it.not_run.len());
        let total = run + not_run + unknown;
        let outcome = match (not_run, unknown) {
            _ if total == 0 => return Some((Neutral, "None has code to run".into())),
            (0, 0) => Passed,
            (0, _) => Neutral,
            _ => Gap,
        };
        let rest = if unknown > 0 { format!("; {unknown} not followed") } else { String::new() };
        Some((outcome, format!("Tests ran {run} of {total}{rest}")))
    })
}

fn hunks(evidence: &Evidence) -> Answer {
    measured(&evidence.facts.hunks, |hunks| {
        let count = |outcome| hunks.iter().filter(|hunk| hunk.outcome == outcome).count();
        let (unnoticed, late) = (count(UndoOutcome::Unnoticed), count(UndoOutcome::NotTried));
        let all = [
            (count(UndoOutcome::Noticed), "noticed by a test"),
            (count(UndoOutcome::Needed), "needed to build or load"),
            (unnoticed, "unnoticed"),
            (late, "not tried"),
        ];
        let outcome = if unnoticed + late > 0 { Gap } else { Passed };
        (!hunks.is_empty()).then(|| (outcome, counts(&all, "")))
    })
}

fn api(evidence: &Evidence) -> Answer {
    measured(&evidence.facts.api, |changes| {
        let answer = counts(&[(changes.len(), "removed or changed")], "Nothing removed or changed");
        Some((graded(evidence, &[Kind::Api], Passed), answer))
    })
}

fn merge(evidence: &Evidence) -> Answer {
    measured(&evidence.facts.merge, |trial| {
        let result = match (trial.conflicts.len(), trial.failed.len()) {
            (0, 0) => "No check broke".to_owned(),
            (0, failed) => format!("{} broke", plural(failed, "check")),
            (conflicts, _) => format!("Conflicts in {}", plural(conflicts, "file")),
        };
        Some((
            graded(evidence, &[Kind::Merge], Passed),
            format!("{result} at {}", trial.tip.short()),
        ))
    })
}

fn findings(evidence: &Evidence) -> Answer {
    let ChangePurpose::Findings { detector, count, remaining } = &evidence.facts.purpose else {
        return None;
    };
    let detector = one_line(detector_display_name(detector), 100);
    Some(match remaining.as_ref().map(Vec::len) {
        Some(0) => (Passed, format!("{count} of {count} gone, according to {detector}")),
        Some(left) => (Failed, format!("{left} still reported by {detector}")),
        None => (graded(evidence, &[Kind::Purpose], Neutral), "Not looked for again".into()),
    })
}

fn purpose(evidence: &Evidence) -> Answer {
    let proof = evidence.facts.proof.as_ref()?;
    let shown = one_line(&proof.shown.replace('`', ""), 300);
    Some(match (proof.failures.is_empty(), proof.gaps.is_empty()) {
        (false, _) => (Failed, "Not achieved".to_owned()),
        (true, false) if shown.is_empty() => (Gap, "Not shown".to_owned()),
        (true, false) => (Gap, shown),
        (true, true) => (Passed, shown),
    })
}

fn versions(evidence: &Evidence) -> Answer {
    let ChangePurpose::Upgrade { packages } = &evidence.facts.purpose else { return None };
    let tested = packages.iter().filter(|package| package.was_tested).count();
    let outcome = match tested {
        _ if !evidence.facts.checks.failed.is_empty() => Neutral,
        1.. if tested == packages.len() => Passed,
        _ => Gap,
    };
    Some((outcome, format!("Tests ran with {tested} of {}", packages.len())))
}

fn gates(evidence: &Evidence) -> (RowOutcome, String) {
    let gates = &evidence.facts.gates;
    let (refused, allowed) = (gates.refused.len(), gates.allowed.len());
    let answer = match refused + allowed + gates.advisory.len() {
        0 => "No objection".to_owned(),
        all if allowed == 0 => plural(all, "objection"),
        all if allowed == all => format!("{}, allowed by a person", plural(all, "objection")),
        all => format!("{}, {allowed} allowed by a person", plural(all, "objection")),
    };
    (graded(evidence, &[Kind::Gate], Passed), answer)
}

//! Runs a model's test on the default branch, to see it fail for the right reason.

use std::path::Path;

use hedgerow_context::{CheckIndex, Checker, Result, WatchedFiles};
use hedgerow_domain::CommitId;
use hedgerow_formats::{code_span, shorten};
use hedgerow_plan::CheckKind;
use hedgerow_project::{CheckReport, CheckResult};
use hedgerow_test_reports::{TestOutcome, TestResult};
use serde::{Deserialize, Serialize};

use super::failure::FailureContext;
use super::new_test::{NewTest, TestText, added_tests, declared};
use super::targets::source_paths;
use crate::Experimenter;
use crate::workarounds::snapshot::TextSnapshot;

/// The checks have already seen it fail among the other tests.
const RUNS_ALONE: usize = 3;
const MAX_IDS: usize = 20;
const MAX_OUTPUT_CHARS: usize = 5000;

/// A new test's failure, as hedgerow saw it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct SeenFailure {
    /// The default branch's tree.
    pub tree: String,
    /// The tests, or cases, that failed.
    pub ids: Vec<String>,
    pub message: String,
    /// As the project's formatter left them.
    pub tests: Vec<TestText>,
}

pub(super) enum TrialOutcome {
    Fails(SeenFailure),
    Passes,
    /// It shows nothing. `why` is a clause, and `output` is for the model.
    Faulty {
        why: String,
        output: String,
    },
}

fn faulty(why: impl Into<String>, output: &str) -> Result<TrialOutcome> {
    Ok(TrialOutcome::Faulty { why: why.into(), output: shorten(output, MAX_OUTPUT_CHARS) })
}

/// `files` are the default branch's.
pub(super) async fn try_test(
    experimenter: &mut Experimenter<'_>,
    files: &TextSnapshot,
    test: &NewTest,
) -> Result<TrialOutcome> {
    let (context, path) = (experimenter.context, test.path.as_str());
    let text = match test.placed_in(files) {
        Ok(text) => text,
        Err(why) => return faulty(why, ""),
    };
    if context.settings.is_protected(Path::new(path)) || is_taken(experimenter, files, path).await?
    {
        return faulty(format!("the test cannot go in {}", code_span(path)), "");
    }
    experimenter.progress.set_activity("running a test for a suspected bug");
    let commit = experimenter.commit(&[files.write(path, &text)]).await?;
    let formatted = Box::pin(experimenter.checker().await?.format(&commit, &[path.into()])).await?;
    let commit = match formatted {
        Ok(tree) => experimenter.commit_tree(&tree).await?,
        Err(failure) => return faulty("the test cannot be formatted", &failure.to_string()),
    };
    let text = TextSnapshot::of(context, &commit).await?.text(path).to_owned();
    let (tests, sources) = (added_tests(path, files.text(path), &text), source_paths(files));
    let test_lines = declared(path, &text).into_iter().map(|it| it.lines).collect();
    let failure = FailureContext { test_path: path, text: &text, test_lines, sources: &sources };

    let checker = experimenter.checker().await?;
    let report = checker.check(&commit, &mut WatchedFiles::default()).await?;
    let (report, on_base) = (context.masked_checks(report).await?, checker.base_report());
    let is_new = |result: &TestResult| {
        tests.iter().any(|test| result.id.contains(&test.name))
            && each_test(&on_base).all(|old| old.id != result.id)
    };
    let is_broken = |result: &&CheckResult| {
        let may_test = |kind: &CheckKind| matches!(kind, CheckKind::Test | CheckKind::Other);
        result.timed_out()
            || !result.kinds.iter().any(may_test)
            || result.newly_failing().into_iter().any(|it| !is_new(it))
    };
    if let Some(broken) = report.results.iter().filter(|it| !it.passed).find(is_broken) {
        return faulty(
            "the test does not load, or breaks another test or check",
            &broken.to_string(),
        );
    }
    let has_failed = |it: &&TestResult| is_new(it) && it.outcome == TestOutcome::Failed;
    let Some(check) = report.results.iter().find(|it| it.each_test().any(|it| has_failed(&it)))
    else {
        return match each_test(&report).any(|it| is_new(it) && it.outcome == TestOutcome::Passed) {
            true => Ok(TrialOutcome::Passes),
            false if report.passed() => faulty("the project's checks do not run the test", ""),
            false => faulty("the test does not load or compile", &report.to_string()),
        };
    };
    let failed = Vec::from_iter(check.each_test().filter(has_failed).take(MAX_IDS));
    let message_of = |test: &TestResult| test.message.clone().unwrap_or_default();
    if let Some(own) = failed.iter().find(|it| !failure.blames_the_code(&message_of(it))) {
        let why = "the test fails by neither an assertion nor an error in the project's code";
        return faulty(why, &message_of(own));
    }
    let ids = Vec::from_iter(failed.iter().map(|it| it.id.clone()));
    let index = checker.index_of(check);
    let runs = run_alone(checker, (&commit, index), &ids, RUNS_ALONE).await?;
    let fails_in = |run: &CheckResult, id: &String| {
        let found = run.each_test().find(|it| it.id == *id && it.outcome == TestOutcome::Failed);
        found.is_some_and(|it| failure.blames_the_code(&message_of(it)))
    };
    if runs.is_empty() || !runs.iter().all(|run| ids.iter().all(|id| fails_in(run, id))) {
        return faulty("the test does not fail every time that it runs alone", "");
    }
    let tree = context.mirror.tree_of(&context.refs.tip).await?.to_string();
    Ok(TrialOutcome::Fails(SeenFailure { tree, ids, message: message_of(failed[0]), tests }))
}

/// Whether a link, a folder or a file that was not read is in the way of a new file.
async fn is_taken(
    experimenter: &Experimenter<'_>,
    files: &TextSnapshot,
    path: &str,
) -> Result<bool> {
    let all = experimenter.context.mirror.list_files(experimenter.base(), "").await?;
    let mut near =
        all.iter().filter(|it| it.path.starts_with(path) || Path::new(path).starts_with(&it.path));
    Ok(files.text(path).is_empty() && near.next().is_some())
}

pub(super) fn each_test(report: &CheckReport) -> impl Iterator<Item = &TestResult> {
    report.results.iter().flat_map(|result| result.each_test())
}

/// No runs if there is no such check, or its setup fails.
pub(super) async fn run_alone(
    checker: &mut Checker<'_>,
    (commit, check): (&CommitId, Option<CheckIndex>),
    ids: &[String],
    times: usize,
) -> Result<Vec<CheckResult>> {
    let Some(check) = check else { return Ok(Vec::new()) };
    let Ok(prepared) = checker.prepare_tests(commit, check).await? else { return Ok(Vec::new()) };
    let (timeout, mut runs) = (checker.slot.context.settings.limits.command_timeout, Vec::new());
    for _ in 0..times {
        runs.push(checker.run_tests(&prepared, Some(ids), timeout).await?);
    }
    Ok(runs)
}

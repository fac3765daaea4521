//! Sees that a fix makes the audit's test pass, and leaves that test as it was.

use hedgerow_context::{Checker, ProgressSink, Result};
use hedgerow_domain::CommitId;
use hedgerow_formats::code_span;
use hedgerow_git::CommitIdentity;
use hedgerow_project::{CheckResult, name_list};
use hedgerow_syntax::is_test_path;
use hedgerow_test_reports::TestOutcome;

use super::ProvenBug;
use super::new_test::{NewTest, TestText, added_tests};
use super::trial::run_alone;
use crate::workarounds::snapshot::TextSnapshot;
use crate::{ChangeToVerify, SourceProof};

pub(super) async fn verify(
    checker: &mut Checker<'_>,
    change: &ChangeToVerify<'_>,
    ProvenBug { claim, seen }: &ProvenBug,
) -> Result<SourceProof> {
    let (context, mut proof) = (checker.slot.context, SourceProof::default());
    let (test, names) = (claim.test.clone().unwrap_or_default(), name_list(&seen.ids, 3));
    let before = TextSnapshot::of(context, &checker.base).await?;
    let (path, old) = (test.path.as_str(), before.text(&test.path));
    let now = added_tests(path, "", TextSnapshot::of(context, change.head).await?.text(path));
    let unformatted = test.placed_in(&before).map(|text| added_tests(path, old, &text));
    let has_all = |tests: &[TestText]| tests.iter().all(|it| now.contains(it));
    if !has_all(&seen.tests) && !unformatted.is_ok_and(|tests| has_all(&tests)) {
        if has_heard_from_people(checker).await? {
            proof.gaps.push(format!("{names} is no longer as the audit wrote it"));
        } else {
            proof.failures.push(format!(
                "{names} was changed, moved or removed. Put it back in {} exactly as it was, and \
                 change the code instead",
                code_span(path)
            ));
        }
        return Ok(proof);
    }
    let passes_in = |result: &CheckResult| {
        let passed =
            Vec::from_iter(result.each_test().filter(|it| it.outcome == TestOutcome::Passed));
        seen.ids.iter().all(|id| passed.iter().any(|it| it.id == *id))
    };
    let Some(check) = change.checks.results.iter().find(|it| passes_in(it)) else {
        proof.failures.push(format!("{names} does not run and pass"));
        return Ok(proof);
    };
    // An edit to a fixture or a helper could make it pass too.
    if let Some(commit) = with_tests_restored(checker, change.head, &before, &test).await? {
        let index = checker.index_of(check);
        match run_alone(checker, (&commit, index), &seen.ids, 1).await?.first() {
            Some(run) if passes_in(run) => {}
            Some(_) => proof.failures.push(format!(
                "{names} passes only with the change's other edits to test code. Change the code \
                 that it tests instead"
            )),
            None => proof
                .gaps
                .push(format!("{names} could not be run without the other edits to tests")),
        }
    }
    proof.shown = format!("{names} failed on the default branch, and passes as the audit wrote it");
    Ok(proof)
}

/// People may ask for another test, or push one.
async fn has_heard_from_people(checker: &Checker<'_>) -> Result<bool> {
    let ProgressSink::Job(job) = checker.slot.progress else { return Ok(false) };
    let task = job.task()?;
    Ok(task.loops.change_requests > 0
        || !task.clarifications.is_empty()
        || !checker.slot.context.changed_by_people(&task).await?.is_empty())
}

/// The head, with the files of tests that the gardener started from. `None` if it has those already.
async fn with_tests_restored(
    checker: &Checker<'_>,
    head: &CommitId,
    before: &TextSnapshot,
    test: &NewTest,
) -> Result<Option<CommitId>> {
    let Ok(text) = test.placed_in(before) else { return Ok(None) };
    let (mirror, identity) = (&checker.slot.context.mirror, CommitIdentity::default());
    let edits = [before.write(&test.path, &text)];
    let start = mirror.commit_files(&checker.base, &edits, "Experiment", &identity).await?;
    let (start, tree) = (mirror.tree_of(&start).await?, mirror.tree_of(head).await?);
    let mut edited = mirror.changed_paths(&start, &tree).await?;
    edited.retain(|path| is_test_path(path));
    if edited.is_empty() {
        return Ok(None);
    }
    let (restored, parents) =
        (mirror.overlay(&tree, &start, &edited).await?, [checker.base.clone()]);
    Ok(Some(mirror.commit(&restored, &parents, "Experiment", &identity).await?))
}

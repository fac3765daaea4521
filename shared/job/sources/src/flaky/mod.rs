//! Turns a test that has both passed and failed on one tree into a task for a model, and sees whether
//! the fix holds.

mod runs;
mod shortcuts;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use async_trait::async_trait;
use hedgerow_context::{Checker, Result};
use hedgerow_detectors::Finding;
use hedgerow_domain::{CommitId, plural};
use hedgerow_evidence::{is_from_file, without_case};
use hedgerow_formats::{code_span, fenced, one_line};
use hedgerow_settings::DetectorName;
use hedgerow_syntax::{Language, is_test_path};
use hedgerow_test_reports::TestOutcome;

use self::runs::{FlakyRuns, RunCounts, run_test};
use crate::workarounds::line_changes::LineChanges;
use crate::workarounds::snapshot::TextSnapshot;
use crate::{
    ChangeToVerify, Discovery, DiscoveryRequest, Experimenter, SourceMemory, SourceProof,
    SourceTask, WorkKind, WorkSource, fingerprint,
};

const RULE: &str = "flaky-test";
const ON_BASE: RunCounts = RunCounts { alone: 20, in_suite: 6 };
const MOST_ON_FIX: RunCounts = RunCounts { alone: 150, in_suite: 40 };
/// Above this chance of passing by luck, the runs do not prove a fix.
const MAX_LUCK: f64 = 0.02;
/// Each costs many runs.
const MAX_TASKS: usize = 2;

/// The `flaky` source.
pub(crate) struct FlakyTests;

#[async_trait]
impl WorkSource for FlakyTests {
    fn name(&self) -> DetectorName {
        DetectorName::Flaky
    }

    fn usual_merge_rate(&self) -> f64 {
        0.7
    }

    async fn discover(
        &self,
        experimenter: &mut Experimenter<'_>,
        request: &DiscoveryRequest,
    ) -> Result<Discovery> {
        let (context, report) = (experimenter.context, experimenter.base_report().await?);
        let mut ids = BTreeSet::from_iter(context.store.repo(&context.repo).await?.build.flaky);
        ids.extend(report.flaky_tests());
        let mut discovery = Discovery::of("tests that both pass and fail");
        // The others were seen on a change that was never merged, or have since been removed.
        ids.retain(|id| {
            let mut tests = report.results.iter().flat_map(|result| result.each_test());
            tests.any(|test| test.id == *id && test.outcome != TestOutcome::Skipped)
        });
        if ids.is_empty() {
            return Ok(discovery);
        }
        let (files, mut seen) =
            (TextSnapshot::of(context, experimenter.base()).await?, BTreeSet::new());
        for id in &ids {
            // The cases of one test are one task.
            if !seen.insert(without_case(id)) {
                continue;
            }
            let what = format!("the flaky test {}", one_line(id, 200));
            let Some(finding) = finding(&files, id) else {
                discovery.leave(what, "its declaration was not found");
                continue;
            };
            // The record of flaky tests outlives their fixes.
            if request.history.merged.iter().any(|it| it.fingerprint == finding.fingerprint) {
                continue;
            } else if let Some(why) = request.history.reason_to_leave(&finding) {
                discovery.leave(what, why);
            } else if !request.has_model {
                discovery.tasks.push(task(finding, &FlakyRuns::default()));
            } else if discovery.tasks.len() >= request.room.min(MAX_TASKS) {
                discovery.leave(what, "the audit has no room for another task");
            } else {
                match base_runs(experimenter, id).await? {
                    Some(runs) => discovery.tasks.push(task(finding, &runs)),
                    None => discovery.leave(what, Experimenter::OUT_OF_TIME),
                }
            }
        }
        Ok(discovery)
    }

    async fn is_still_wanted(
        &self,
        experimenter: &mut Experimenter<'_>,
        findings: &[Finding],
    ) -> Result<bool> {
        let files = TextSnapshot::of(experimenter.context, experimenter.base()).await?;
        Ok(test_id(findings).is_some_and(|id| finding(&files, &id).is_some()))
    }

    async fn verify(
        &self,
        checker: &mut Checker<'_>,
        change: &ChangeToVerify<'_>,
    ) -> Result<SourceProof> {
        let (context, base) = (checker.slot.context, checker.base.clone());
        let (id, mut proof) =
            (test_id(change.findings).unwrap_or_default(), SourceProof::default());
        shortcuts::judge(&LineChanges::of(context, &base, change.head).await?, &mut proof);
        if !proof.failures.is_empty() {
            return Ok(proof);
        }
        let memory = SourceMemory::new(context, "");
        let key = memory_key(&base, &id);
        let before = match memory.get::<FlakyRuns>(&key).await?.filter(|it| it.failures() > 0) {
            Some(runs) => runs,
            None => run_test(checker, (&base, &id), ON_BASE, false).await?,
        };
        memory.put(&key, &before).await?;
        let counts = RunCounts {
            alone: before.alone.runs_to_rule_out_luck(ON_BASE.alone, MOST_ON_FIX.alone),
            in_suite: before.in_suite.runs_to_rule_out_luck(ON_BASE.in_suite, MOST_ON_FIX.in_suite),
        };
        let after = run_test(checker, (change.head, &id), counts, true).await?;
        add_runs(&mut proof, &id, &before, &after);
        Ok(proof)
    }

    fn excused_tests(&self, findings: &[Finding]) -> Vec<String> {
        Vec::from_iter(test_id(findings))
    }

    /// The cause may be a bug in the code that is tested.
    fn keeps_behaviour(&self, _findings: &[Finding]) -> bool {
        false
    }
}

fn memory_key(commit: &CommitId, id: &str) -> String {
    format!("flaky {commit} {id}")
}

/// `None` if the budget is spent.
async fn base_runs(experimenter: &mut Experimenter<'_>, id: &str) -> Result<Option<FlakyRuns>> {
    let (memory, base) = (experimenter.memory(), experimenter.base());
    let known = memory.get(&memory_key(base, id)).await?;
    if known.is_some() || !experimenter.spend() {
        return Ok(known);
    }
    let runs = run_test(experimenter.checker().await?, (base, id), ON_BASE, false).await?;
    memory.put(&memory_key(base, id), &runs).await?;
    Ok(Some(runs))
}

fn add_runs(proof: &mut SourceProof, id: &str, before: &FlakyRuns, after: &FlakyRuns) {
    let (test, runs) = (code_span(&one_line(id, 200)), plural(after.total(), "run"));
    if let Some(message) = after.messages.first() {
        let message = code_span(&one_line(message, 400));
        proof.failures.push(format!("{test} is still flaky. It {}: {message}", after.summary()));
    } else if after.total() == 0 {
        proof.gaps.push(format!("{test} could not be run again"));
    } else if before.failures() == 0 {
        proof.gaps.push(format!(
            "The failure was not seen again in {} on the base, so {test} passing {runs} does not show that it is fixed",
            plural(before.total(), "run")
        ));
    } else if before.chance_of_passing(after) > MAX_LUCK {
        proof.gaps.push(format!("{test} fails too rarely on the base for {runs} to rule out luck"));
    } else {
        proof.shown = format!(
            "{test} passed all {runs}, alone and in the whole suite. On the base it failed {} of {}",
            before.failures(),
            before.total()
        );
    }
}

fn test_id(findings: &[Finding]) -> Option<String> {
    findings.first()?.data_as()
}

/// At the line that has the test's name.
fn finding(files: &TextSnapshot, id: &str) -> Option<Finding> {
    let (test, name) = (without_case(id), short_name(id));
    let may_declare = |path: &str| match Language::of(path) {
        Some(Language::Rust) => is_from_file(id, path) || path.ends_with("/lib.rs"),
        Some(_) => is_from_file(id, path) && is_test_path(path),
        None => is_test_path(path) && id.contains(file_stem(path)),
    };
    let mut own =
        files.texts().filter(|it| it.1.contains(name) && may_declare(it.0) && files.is_own(it.0));
    let (path, line) =
        own.find_map(|(path, text)| Some((path, text.lines().position(|it| it.contains(name))?)))?;
    let (source, message) =
        (DetectorName::Flaky.as_str(), format!("{} is flaky", one_line(id, 200)));
    let finding =
        Finding::new(source, RULE, (path, line as u32 + 1), message, fingerprint(&[RULE, test]));
    Some(finding.with_data(&id))
}

/// Without its file, class or module. In JavaScript it is a title, which may have dots and spaces.
fn short_name(id: &str) -> &str {
    let test = without_case(id);
    match test.rsplit_once("::") {
        Some((_, name)) => name.rsplit(" > ").next().unwrap_or(name),
        None => test.rsplit(['.', ' ']).next().unwrap_or(test),
    }
}

fn file_stem(path: &str) -> &str {
    hedgerow_formats::file_name(path).split('.').next().unwrap_or(path)
}

fn task(finding: Finding, runs: &FlakyRuns) -> SourceTask {
    let id: String = finding.data_as().unwrap_or_default();
    let (test, name) = (code_span(&one_line(&id, 200)), short_name(&id));
    let mut reason = format!(
        "{test} has both passed and failed on one tree, so it fails CI for changes that have nothing to do with it."
    );
    if runs.total() > 0 {
        reason += &format!(" On the default branch it {}.", runs.summary());
    }
    if runs.failures() == 0 {
        reason += " Read it for the cause. If none can be found, change nothing.";
    }
    reason.extend(runs.messages.iter().map(|message| format!("\n\n{}", fenced(message))));
    SourceTask {
        name: format!("flaky-{name}"),
        title: format!("Fix the flaky test {}", one_line(name, 50)),
        reason,
        criteria: vec![
            format!("{test} keeps its name, and passes every time: alone, and with the other tests in any order."),
            "The cause is removed, in the test or in the code that it tests.".to_owned(),
            "No retry, sleep, longer time limit or skip is added, and the test checks as much as it did.".to_owned(),
        ],
        kind: WorkKind::Tests,
        findings: vec![finding],
        needs_model: true,
        ..SourceTask::default()
    }
}

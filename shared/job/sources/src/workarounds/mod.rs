//! Finds workarounds that are no longer needed: it takes each away, and keeps the change only if a
//! run shows that it was dead.
//!
//! To add a kind, implement `WorkaroundKind` in a file of its own, and list it in [`KINDS`].

mod caps;
pub(crate) mod check_runs;
mod declarations;
mod deprecations;
mod description;
mod kind;
pub(crate) mod line_changes;
mod old_versions;
mod python_imports;
mod removal;
mod skips;
pub(crate) mod snapshot;
mod suppressions;
#[cfg(test)]
mod tests;
mod tooling;
mod trial;
mod unused_dependencies;

use std::sync::Arc;

use async_trait::async_trait;
use hedgerow_context::{Checker, RepoContext, Result};
use hedgerow_detectors::Finding;
use hedgerow_domain::{CommitId, plural};
use hedgerow_formats::code_span;
use hedgerow_runtime::JobExit;
use hedgerow_settings::DetectorName;

use self::kind::{Workaround, WorkaroundKind, find_all};
use self::snapshot::TextSnapshot;
use crate::{
    ChangeToVerify, Discovery, DiscoveryRequest, ExpectedObjection, Experimenter, SourceFix,
    SourceProof, SourceTask, WorkSource,
};

/// The most valuable first.
const KINDS: [&dyn WorkaroundKind; 5] = [
    &old_versions::OldVersions,
    &skips::Skips,
    &unused_dependencies::UnusedDependencies,
    &suppressions::Suppressions,
    &caps::Caps,
];
/// In one pull request. The rest come once it is merged.
const MAX_REMOVALS: usize = 40;

/// The `workarounds` source.
pub(crate) struct Workarounds;

#[async_trait]
impl WorkSource for Workarounds {
    fn name(&self) -> DetectorName {
        DetectorName::Workarounds
    }

    async fn discover(
        &self,
        experimenter: &mut Experimenter<'_>,
        request: &DiscoveryRequest,
    ) -> Result<Discovery> {
        let files = Arc::new(TextSnapshot::of(experimenter.context, experimenter.base()).await?);
        let (mut discovery, mut count) = (Discovery::default(), 0);
        for kind in KINDS {
            let (wording, mut found) = (kind.wording(), find(kind, &files).await?);
            count += found.len();
            for workaround in &mut found {
                if let Some(why) =
                    request.history.reason_to_leave(&workaround.finding(wording.rule))
                {
                    workaround.keep(why);
                } else if experimenter.context.settings.is_protected(workaround.path.as_ref()) {
                    workaround.keep("its file is protected");
                } else if request.history.has_open(wording.rule) {
                    workaround.keep("a task for others of its kind is open");
                } else if discovery.tasks.len() >= request.room {
                    workaround.keep("the audit has no room for another task");
                }
            }
            trial::settle(experimenter, kind, &files, &mut found).await?;
            description::note_kept(&mut discovery, wording, &found);
            found.retain(|it| it.proof().is_some());
            found.truncate(MAX_REMOVALS);
            discovery.tasks.extend((!found.is_empty()).then(|| task(kind, &files, &found)));
        }
        deprecations::discover(experimenter, &files, request, &mut discovery).await?;
        discovery.looked_for = format!(
            "dead ones among {}, and deprecation warnings",
            plural(count, "possible workaround")
        );
        Ok(discovery)
    }

    async fn is_still_wanted(
        &self,
        experimenter: &mut Experimenter<'_>,
        findings: &[Finding],
    ) -> Result<bool> {
        let files = Arc::new(TextSnapshot::of(experimenter.context, experimenter.base()).await?);
        match kind_of(findings) {
            Some(kind) => Ok(!still_there(kind, &files, findings).await?.is_empty()),
            None => Ok(deprecations::remain(&files, findings)),
        }
    }

    async fn fix(
        &self,
        experimenter: &mut Experimenter<'_>,
        findings: &[Finding],
    ) -> Result<SourceFix> {
        let Some(kind) = kind_of(findings) else {
            return Ok(SourceFix::NeedsModel("Deprecated code has no automatic fix.".to_owned()));
        };
        let files = Arc::new(TextSnapshot::of(experimenter.context, experimenter.base()).await?);
        let mut found = still_there(kind, &files, findings).await?;
        if found.is_empty() {
            return Ok(SourceFix::Obsolete("They are gone from the default branch.".to_owned()));
        }
        // If the default branch has moved, this runs the experiments again.
        trial::settle(experimenter, kind, &files, &mut found).await?;
        found.retain(|it| it.proof().is_some());
        if found.is_empty() {
            return Ok(SourceFix::GaveUp("None is still shown to be dead.".to_owned()));
        }
        Ok(match trial::commit_without(experimenter, &files, &found).await? {
            Ok(commit) => {
                let description = description::of(&found);
                SourceFix::Made { commit, description, title: None }
            }
            Err(why) => SourceFix::GaveUp(format!("They cannot be removed: {why}.")),
        })
    }

    async fn verify(
        &self,
        checker: &mut Checker<'_>,
        change: &ChangeToVerify<'_>,
    ) -> Result<SourceProof> {
        let Some(kind) = kind_of(change.findings) else {
            return deprecations::verify(checker, change).await;
        };
        let (context, wording) = (checker.slot.context, kind.wording());
        let before = codes_at(context, kind, &checker.base).await?;
        let mut after = codes_at(context, kind, change.head).await?;
        let mut gone = 0;
        for code in before {
            match after.iter().position(|it| *it == code) {
                Some(at) => drop(after.swap_remove(at)),
                None => gone += 1,
            }
        }
        let mut proof = SourceProof::default();
        if gone == 0 {
            proof.failures.push(format!("No {} is removed", wording.noun));
            return Ok(proof);
        }
        let tests = change.facts.tests.passed;
        proof.shown = format!("The checks pass without {}", plural(gone, wording.noun));
        if tests > 0 {
            proof.shown += &format!(", and so do {}", plural(tests, "test"));
        }
        proof.suffices = tests > 0 || !wording.needs_tests;
        Ok(proof)
    }

    fn expected_objections(&self, findings: &[Finding]) -> Vec<ExpectedObjection> {
        // A branch for an old version may have assertions, which no supported version reaches.
        let old = findings.iter().filter(|it| it.rule == old_versions::RULE);
        old.map(|it| ExpectedObjection { phrase: "removing assertions", path: it.path.clone() })
            .collect()
    }
}

/// `None` for deprecation warnings.
fn kind_of(findings: &[Finding]) -> Option<&'static dyn WorkaroundKind> {
    KINDS.into_iter().find(|kind| findings.iter().any(|it| it.rule == kind.wording().rule))
}

/// Parsing a large project must not keep the job's lease from being renewed.
async fn find(
    kind: &'static dyn WorkaroundKind,
    files: &Arc<TextSnapshot>,
) -> Result<Vec<Workaround>> {
    let files = files.clone();
    Ok(tokio::task::spawn_blocking(move || find_all(kind, &files)).await.map_err(JobExit::crash)?)
}

async fn still_there(
    kind: &'static dyn WorkaroundKind,
    files: &Arc<TextSnapshot>,
    findings: &[Finding],
) -> Result<Vec<Workaround>> {
    let mut found = find(kind, files).await?;
    found.retain(|it| findings.iter().any(|finding| finding.fingerprint == it.fingerprint));
    Ok(found)
}

/// Unlike a fingerprint, the code is the same after a neighbour on its line is removed.
async fn codes_at(
    context: &RepoContext,
    kind: &'static dyn WorkaroundKind,
    commit: &CommitId,
) -> Result<Vec<(String, String)>> {
    let found = find(kind, &Arc::new(TextSnapshot::of(context, commit).await?)).await?;
    Ok(found.into_iter().map(|it| (it.path, it.code)).collect())
}

fn task(kind: &dyn WorkaroundKind, files: &TextSnapshot, dead: &[Workaround]) -> SourceTask {
    let wording = kind.wording();
    let sets = files.dependencies().sets.iter();
    let edited = sets.filter(|set| dead.iter().any(|it| set.manifests.contains(&it.path)));
    SourceTask {
        name: wording.rule.to_owned(),
        title: wording.title.to_owned(),
        reason: wording.benefit.to_owned(),
        criteria: Vec::from_iter(
            dead.iter()
                .map(|it| format!("{} in {} is gone", code_span(&it.code), code_span(&it.place()))),
        ),
        kind: wording.work,
        files: edited.filter_map(|set| set.lock_file.clone()).collect(),
        findings: dead.iter().map(|it| it.finding(wording.rule)).collect(),
        ..SourceTask::default()
    }
}

//! Finds code that contradicts its documentation. A model writes a test, hedgerow sees it fail, and
//! a second reading agrees with it. The gardener then has to make that test pass.

mod claim;
mod failure;
mod ledger;
mod new_test;
mod proof;
mod reading;
mod search;
mod second_reading;
mod targets;
#[cfg(test)]
mod tests;
mod trial;

use async_trait::async_trait;
use hedgerow_context::{Checker, RepoContext, Result};
use hedgerow_detectors::Finding;
use hedgerow_domain::CommitId;
use hedgerow_formats::{code_span, escape_line, fenced};
use hedgerow_project::name_list;
use hedgerow_runtime::JobExit;
use hedgerow_settings::{DetectorName, ModelRole};
use serde::{Deserialize, Serialize};

use self::claim::Claim;
use self::ledger::{Ledger, Standing, Suspect};
use self::search::Search;
use self::trial::{SeenFailure, TrialOutcome, try_test};
use crate::workarounds::snapshot::TextSnapshot;
use crate::{
    ChangeToVerify, Discovery, DiscoveryRequest, Experimenter, SourceProof, SourceTask, WorkKind,
    WorkSource,
};

const RULE: &str = "proven-bug";

/// The `bugs` source.
pub(crate) struct Bugs;

/// A finding's data.
#[derive(Serialize, Deserialize)]
struct ProvenBug {
    claim: Claim,
    seen: SeenFailure,
}

#[async_trait]
impl WorkSource for Bugs {
    fn name(&self) -> DetectorName {
        DetectorName::Bugs
    }

    /// Below the other sources, so that it is not paid for when they fill the audit.
    fn usual_merge_rate(&self) -> f64 {
        0.65
    }

    async fn discover(
        &self,
        experimenter: &mut Experimenter<'_>,
        request: &DiscoveryRequest,
    ) -> Result<Discovery> {
        let (context, mut discovery) = (experimenter.context, Discovery::default());
        let model = context.settings.models.for_role(ModelRole::Auditor);
        let Some(model) = model.filter(|_| request.has_model) else {
            if context.settings.audit.detectors.is_some() {
                discovery.leave("the search", "both the auditor and the gardener need a model");
            }
            return Ok(discovery);
        };
        if let Some(reason) = request.history.muted.get(RULE) {
            discovery.leave("the search", format!("{RULE} is muted, because {reason}"));
            return Ok(discovery);
        }
        let files = TextSnapshot::of(context, experimenter.base()).await?;
        let tree = context.mirror.tree_of(experimenter.base()).await?.to_string();
        let ledger = Ledger::load(context).await?;
        Search { experimenter, request, files: &files, tree, ledger, discovery }.run(model).await
    }

    async fn vulnerabilities(&self, context: &RepoContext) -> Result<Vec<String>> {
        let mut ledger = Ledger::load(context).await?;
        ledger.suspects.retain(|it| it.claim.vulnerability);
        if ledger.suspects.is_empty() {
            return Ok(Vec::new());
        }
        let files = TextSnapshot::of(context, &context.refs.tip).await?;
        ledger.forget_outdated(&files);
        let lines = ledger.suspects.iter().filter_map(|Suspect { claim, standing, .. }| {
            let Finding { path, line, .. } = claim.finding(&files)?;
            let proof = match standing {
                Standing::Unproven(_) => "no test has shown it",
                _ => "a model's test of it fails",
            };
            Some(format!("{path}:{line} ({proof}): {}", claim.problem))
        });
        Ok(lines.collect())
    }

    async fn is_still_wanted(
        &self,
        experimenter: &mut Experimenter<'_>,
        findings: &[Finding],
    ) -> Result<bool> {
        let claim = ProvenBug::of(findings)?.claim;
        let files = TextSnapshot::of(experimenter.context, experimenter.base()).await?;
        let ledger = Ledger::load(experimenter.context).await?;
        Ok(claim.finding(&files).is_some_and(|it| !ledger.is_near_vulnerability(&files, &it))
            && claim.is_documented(&files)
            && claim.test.is_some_and(|test| test.placed_in(&files).is_ok()))
    }

    /// The bug may have been fixed somewhere else than in the quoted code.
    async fn is_worth_starting(
        &self,
        experimenter: &mut Experimenter<'_>,
        findings: &[Finding],
    ) -> Result<bool> {
        let (context, ProvenBug { claim, seen }) = (experimenter.context, ProvenBug::of(findings)?);
        if !self.is_still_wanted(experimenter, findings).await? {
            return Ok(false);
        }
        // On a base whose checks fail, the gardener waits.
        if context.mirror.tree_of(experimenter.base()).await?.to_string() == seen.tree
            || !experimenter.base_report().await?.passed()
        {
            return Ok(true);
        }
        let files = TextSnapshot::of(context, experimenter.base()).await?;
        let outcome = try_test(experimenter, &files, &claim.test.unwrap_or_default()).await?;
        Ok(matches!(outcome, TrialOutcome::Fails(_)))
    }

    async fn start_for_model(
        &self,
        experimenter: &mut Experimenter<'_>,
        findings: &[Finding],
    ) -> Result<Option<CommitId>> {
        let test = ProvenBug::of(findings)?.claim.test.unwrap_or_default();
        let files = TextSnapshot::of(experimenter.context, experimenter.base()).await?;
        let text = test.placed_in(&files).map_err(JobExit::crash)?;
        Ok(Some(experimenter.commit(&[files.write(&test.path, &text)]).await?))
    }

    async fn verify(
        &self,
        checker: &mut Checker<'_>,
        change: &ChangeToVerify<'_>,
    ) -> Result<SourceProof> {
        proof::verify(checker, change, &ProvenBug::of(change.findings)?).await
    }

    fn keeps_behaviour(&self, _findings: &[Finding]) -> bool {
        false
    }
}

impl ProvenBug {
    fn of(findings: &[Finding]) -> Result<Self> {
        let bug = findings.first().and_then(Finding::data_as);
        bug.ok_or_else(|| JobExit::escalate("The task's record of its bug cannot be read.").into())
    }

    fn task(&self, finding: Finding) -> SourceTask {
        let Self { claim, seen } = self;
        let documentation = claim.documentation.clone().unwrap_or_default();
        let test_path = claim.test.as_ref().map(|test| test.path.clone()).unwrap_or_default();
        let names = name_list(seen.tests.iter().map(|test| &test.name), 3);
        let reason = format!(
            "{}\n\nThe cause may be at {}. The documentation in {} says:\n\n{}\n\nThe work starts \
             with a new test, {names}, already in {}. On the default branch it fails:\n\n{}",
            escape_line(&claim.problem),
            code_span(&format!("{}:{}", finding.path, finding.line)),
            code_span(&documentation.path),
            fenced(&documentation.quote),
            code_span(&test_path),
            fenced(&failure::summary_of(&seen.message)),
        );
        let function =
            finding.scope.rsplit(['.', ':']).find(|it| !it.is_empty() && !it.starts_with("__"));
        let file = hedgerow_formats::file_name(&finding.path).split('.').next();
        let place = function.or(file).unwrap_or_default().trim_matches('_').replace('_', "-");
        SourceTask {
            name: format!("bug-{place}"),
            title: claim.title.clone(),
            reason,
            criteria: vec![
                format!("{names} passes, and is not changed, moved or skipped."),
                "The code does what the documentation says for every such input, not only the test's."
                    .to_owned(),
            ],
            kind: WorkKind::BugFix,
            files: vec![test_path],
            findings: vec![finding.with_data(self)],
            needs_model: true,
            ..SourceTask::default()
        }
    }
}

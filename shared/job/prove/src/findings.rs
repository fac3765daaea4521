//! Sees whether an audit's task is done. A detector runs again, to see that the task's findings are
//! gone and none is new. A source of work gives its own proof.

use hedgerow_context::{Checker, RepoContext, Result, findings_of};
use hedgerow_detectors::{DetectorError, Finding, unresolved};
use hedgerow_domain::{AuditFindings, CommitId, EvidenceFacts, SourceProof};
use hedgerow_formats::{code_span, one_line};
use hedgerow_gates::GateReport;
use hedgerow_project::CheckReport;
use hedgerow_sources::{ChangeToVerify, WorkSource, source_named};

/// The source that proposed a task, with the task's findings.
pub(crate) struct ProposingSource {
    source: &'static dyn WorkSource,
    findings: Vec<Finding>,
}

impl ProposingSource {
    /// `None` if the task is a person's or a detector's.
    pub(crate) async fn of(
        context: &RepoContext,
        findings: Option<&AuditFindings>,
    ) -> Result<Option<Self>> {
        let Some(found) = findings else { return Ok(None) };
        let Some(source) = source_named(&found.detector) else { return Ok(None) };
        Ok(Some(Self { source, findings: context.store.json(&found.details).await? }))
    }

    pub(crate) fn keeps_behaviour(&self) -> bool {
        self.source.keeps_behaviour(&self.findings)
    }

    pub(crate) fn excuse_tests(&self, facts: &mut EvidenceFacts) {
        let excused = self.source.excused_tests(&self.findings);
        facts.tests.broken.retain(|test| !excused.contains(test));
        if let hedgerow_domain::Measured::Done(run) = &mut facts.base_tests {
            run.failures.retain(|failure| !excused.contains(&failure.test));
        }
    }

    pub(crate) fn withdraw_expected(&self, gates: &mut GateReport) {
        for objection in self.source.expected_objections(&self.findings) {
            gates.withdraw(objection.phrase, &objection.path);
        }
    }

    pub(crate) async fn proof(
        &self,
        checker: &mut Checker<'_>,
        checks: &CheckReport,
        facts: &EvidenceFacts,
    ) -> Result<SourceProof> {
        checker.slot.progress.set_activity("seeing whether the change does what it is for");
        let change =
            ChangeToVerify { head: &facts.commit, findings: &self.findings, checks, facts };
        self.source.verify(checker, &change).await
    }
}

/// A line for each finding that the change should not leave. `None` for a model's findings, which
/// no detector can look for again.
pub(crate) async fn remaining(
    checker: &mut Checker<'_>,
    head: &CommitId,
    findings: &AuditFindings,
) -> Result<Option<Vec<String>>> {
    let (detector, wanted) = findings_of(checker.slot.context, findings).await?;
    if !detector.can_judge() {
        return Ok(None);
    }
    checker.slot.progress.set_activity(format!("running {} again", findings.detector));
    let after = match detector.find(&checker.open_for_detectors(head).await?).await {
        Err(error @ DetectorError::Failed { .. }) => {
            return Ok(Some(vec![format!(
                "an error: {}",
                code_span(&one_line(&error.to_string(), 600))
            )]));
        }
        found => found?,
    };
    let (base, mut before) = (checker.base.clone(), Vec::new());
    if !after.is_empty() {
        before = detector.find(&checker.open_for_detectors(&base).await?).await?;
    }
    let line = |Finding { path, line, rule, message, .. }: Finding| {
        let (place, message) = (code_span(&format!("{path}:{line}")), one_line(&message, 300));
        format!("{place} {}: {}", code_span(&rule), code_span(&message))
    };
    Ok(Some(unresolved(&wanted, &before, &after).into_iter().map(line).collect()))
}

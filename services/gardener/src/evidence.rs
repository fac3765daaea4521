//! Gathers the evidence for the gardener's own work, before any review.

use hedgerow_context::Result;
use hedgerow_domain::{ChangeAuthor, EvidenceRecord, Grade};
use hedgerow_formats::shorten;
use hedgerow_prove::{ChangeOwner, EvidenceRequest, GatheredEvidence, gather};
use hedgerow_views::evidence_text;

use crate::description::ChangeDescription;
use crate::push::CheckedChange;
use crate::working_change::WorkingChange;

/// About as much as any other tool returns.
const MAX_RESULT_CHARS: usize = 24_000;

impl WorkingChange<'_> {
    /// The evidence for the work that has just been checked as `change`. The workspace must be
    /// prepared again afterwards.
    pub(crate) async fn evidence_for(
        &mut self,
        change: &CheckedChange,
    ) -> Result<&GatheredEvidence> {
        let gathered = match self.gathered.take() {
            Some((tree, gathered)) if tree == self.work => gathered,
            _ => {
                let task = self.job.task()?;
                // A person's `allow` is for one commit, and this one is new.
                let owner = ChangeOwner::Task { task: &task, allowed_by: None };
                let (head, checks) = (&change.commit, Some(change.checks.clone()));
                gather(&mut self.checker, EvidenceRequest { head, owner, checks }).await?
            }
        };
        Ok(&self.gathered.insert((self.work.clone(), gathered)).1)
    }

    /// Adds the evidence that was gathered for this same tree, so that the reviewer need not gather
    /// it again. A failure is left to the reviewer, which needs its feedback.
    pub(crate) async fn with_evidence(&self, mut change: CheckedChange) -> Result<CheckedChange> {
        if let Some((tree, gathered)) = &self.gathered
            && *tree == self.work
            && gathered.evidence.grade != Grade::Failed
        {
            // The commit that was measured may have had another message.
            let mut evidence = gathered.evidence.clone();
            evidence.facts.commit = change.commit.clone();
            let details = self.context.store.put_json(&evidence).await?;
            change.evidence = Some(EvidenceRecord::of(&evidence, false, details));
        }
        Ok(change)
    }

    /// The result of the agent's `evidence` call. The agent gets its own edits back, without what
    /// the formatter did to them.
    pub(crate) async fn evidence_so_far(&mut self) -> Result<String> {
        self.keep_edits().await?;
        if self.is_nothing() {
            return Ok("Nothing has changed yet, so there is no evidence.".to_owned());
        }
        let edits = self.work.clone();
        let text = self.check_and_describe().await;
        // Restore them after an error too, because they may be saved as a checkpoint.
        self.work = edits;
        let text = [text?, self.excluded.sentences().join("\n")].join("\n\n");
        self.prepare_workspace().await?;
        self.checker.slot.start_services().await?;
        Ok(shorten(text.trim_end(), MAX_RESULT_CHARS))
    }

    async fn check_and_describe(&mut self) -> Result<String> {
        let change = match self.check(ChangeAuthor::Model, &ChangeDescription::default()).await? {
            Ok(change) => change,
            Err(checks) => {
                let failures = checks.failures_text();
                return Ok(format!("A check fails, so nothing was measured.\n\n{failures}"));
            }
        };
        let GatheredEvidence { evidence, feedback, .. } = self.evidence_for(&change).await?;
        Ok(format!("{}\n\n{feedback}", evidence_text(evidence).trim_end()).trim_end().to_owned())
    }
}

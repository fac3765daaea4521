//! The evidence for the commit under review: what is on record, or else gathered now.

use hedgerow_context::{CheckPurpose, ProgressSink, RepoContext, Result};
use hedgerow_domain::{CommitId, Evidence, EvidenceRecord, Grade, JobReport, Task};
use hedgerow_prove::{ChangeOwner, EvidenceRequest, GatheredEvidence};
use hedgerow_runtime::ClaimedJob;
use hedgerow_session::open_checker;

/// The evidence, with its record in the store.
pub(crate) struct ReviewEvidence {
    pub evidence: Evidence,
    pub record: EvidenceRecord,
    /// What to tell the author. Empty unless the grade is `failed`.
    pub feedback: String,
}

/// What an earlier attempt or the gardener gathered for this commit and base. A failure is never
/// reused: its feedback is not stored, and a person may have allowed it since.
pub(crate) async fn on_record(
    context: &RepoContext,
    task: &Task,
    (head, base): (&CommitId, &CommitId),
) -> Option<ReviewEvidence> {
    let gardeners = task.head_change().and_then(|change| change.evidence.as_ref());
    let mut records = task.progress.evidence.iter().chain(gardeners);
    let record = records.find(|it| it.commit == *head && it.grade != Grade::Failed)?.clone();
    let evidence: Evidence = context.store.json(&record.details).await.ok()?;
    let feedback = String::new();
    (evidence.facts.base == *base).then_some(ReviewEvidence { evidence, record, feedback })
}

pub(crate) async fn gather(
    job: &ClaimedJob,
    context: &RepoContext,
    task: &Task,
    (head, base): (&CommitId, &CommitId),
) -> Result<ReviewEvidence> {
    let checks = match task.head_change() {
        Some(change) => Some(context.store.json(&change.check_output).await?),
        None => None,
    };
    let mut checker =
        open_checker(context, base, CheckPurpose::of(task), ProgressSink::Job(job)).await?;
    let owner = ChangeOwner::Task { task, allowed_by: task.allowed_by() };
    let GatheredEvidence { evidence, feedback, can_be_allowed } =
        hedgerow_prove::gather(&mut checker, EvidenceRequest { head, owner, checks }).await?;
    let details = context.store.put_json(&evidence).await?;
    let record = EvidenceRecord::of(&evidence, can_be_allowed, details);
    job.report(JobReport::EvidenceGathered(record.clone())).await?;
    Ok(ReviewEvidence { evidence, record, feedback })
}

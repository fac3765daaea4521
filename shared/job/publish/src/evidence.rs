//! The evidence, as it heads a description and a review, and as a commit status.

use hedgerow_domain::{
    ChangeRequestSource, CommentSource, Evidence, EvidenceRecord, Grade, RemarkKind, Review, Task,
};
use hedgerow_forge::DesiredStatus;
use hedgerow_formats::Redactor;
use hedgerow_views::evidence::{EvidenceSentence, EvidenceTable, head_evidence};

/// The grade, each change of behaviour, and what a person allowed.
pub(crate) fn in_description(task: &Task, evidence: &Evidence) -> String {
    if let Some(failure) = failing_merge(task) {
        return format!("**Evidence: failed.** {}", EvidenceSentence::parse(failure).markdown());
    }
    let remarks = evidence.failures.iter().chain(&evidence.gaps);
    let broken = remarks.filter(|it| it.kind == RemarkKind::Broken).map(|it| &it.text);
    let headline = evidence.headline();
    let others = broken.chain(&evidence.facts.gates.allowed).filter(|text| **text != headline);
    let list = others.map(|text| format!("\n- {}", EvidenceSentence::parse(text).markdown()));
    let opening = EvidenceTable::of(evidence).opening_markdown();
    format!("{opening}\n{}", String::from_iter(list)).trim_end().to_owned()
}

/// `text` is the review's own, which follows.
pub(crate) fn in_review(evidence: &Evidence, review: &Review, text: &str) -> String {
    let mut table = EvidenceTable::of(evidence);
    // A model's words never stand in for the evidence.
    if evidence.grade == Grade::Failed && review.model.is_none() {
        table.omit_what_is_in(text);
    }
    table.markdown()
}

/// `None` until the head has been reviewed.
pub(crate) fn status(task: &Task, redactor: &Redactor) -> Option<DesiredStatus> {
    let EvidenceRecord { commit, grade, headline, .. } = head_evidence(task)?;
    let (grade, headline) =
        failing_merge(task).map_or((*grade, &**headline), |it| (Grade::Failed, it));
    let headline = EvidenceSentence::parse(&redactor.redact(headline));
    let words = String::from_iter(headline.parts.into_iter().map(|part| part.text));
    let (is_success, description) = (grade != Grade::Failed, format!("{grade}: {words}"));
    Some(DesiredStatus { commit: commit.clone(), is_success, description })
}

/// How the merge with the default branch has failed since the latest review, whose grade no longer
/// holds.
fn failing_merge(task: &Task) -> Option<&str> {
    let notes = task.notes.iter().rev();
    notes.take_while(|note| !matches!(note, CommentSource::Review { .. })).find_map(|note| {
        let CommentSource::Rework { rework } = note else { return None };
        (rework.source == ChangeRequestSource::FailingMerge).then_some(&*rework.summary)
    })
}

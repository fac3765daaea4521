//! The evidence, as it heads a description and a review, and as a commit status.

use hedgerow_domain::{Evidence, Grade, RemarkKind, Task};
use hedgerow_forge::DesiredStatus;
use hedgerow_formats::Redactor;
use hedgerow_views::evidence::{EvidenceSentence, EvidenceTable, failing_merge, head_grade};

/// The grade, each change of behaviour, and what a person allowed.
pub(crate) fn in_description(task: &Task, evidence: &Evidence) -> String {
    let markdown = |text: &str| EvidenceSentence::parse(text).markdown();
    if let Some(failure) = failing_merge(task) {
        return format!("**Evidence: failed.** {}", markdown(failure));
    }
    let headline = evidence.headline();
    let remarks = evidence.failures.iter().chain(&evidence.gaps);
    let broken = remarks.filter(|it| it.kind == RemarkKind::Broken).map(|it| &it.text);
    let mut listed = Vec::from_iter(broken.chain(&evidence.facts.gates.allowed));
    listed.retain(|text| **text != headline);
    let mut lines = Vec::from_iter(listed.iter().map(|text| format!("\n- {}", markdown(text))));
    let mut gaps = evidence.gaps.iter().map(|gap| &gap.text);
    if evidence.grade != Grade::Failed && gaps.any(|it| *it != headline && !listed.contains(&it)) {
        lines.push("\n- The review lists more gaps".to_owned());
    }
    let opening = EvidenceTable::of(evidence).opening_markdown();
    format!("{opening}\n{}", lines.concat()).trim_end().to_owned()
}

/// No model reads a change whose evidence has failed, and the review's text explains each failure.
pub(crate) fn in_review(evidence: &Evidence) -> String {
    let mut table = EvidenceTable::of(evidence);
    table.omit_other_failures();
    table.markdown()
}

/// `None` until the head has been reviewed.
pub(crate) fn status(task: &Task, redactor: &Redactor) -> Option<DesiredStatus> {
    let (commit, (grade, headline)) = (task.commit()?.clone(), head_grade(task)?);
    let headline = EvidenceSentence::parse(&redactor.redact(headline));
    let words = String::from_iter(headline.parts.into_iter().map(|part| part.text));
    let (is_success, description) = (grade != Grade::Failed, format!("{grade}: {words}"));
    Some(DesiredStatus { commit, is_success, description })
}

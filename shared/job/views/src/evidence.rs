//! Lays out the evidence for a commit once, for Markdown, the terminal and the dashboard.

mod rows;
mod sentence;
#[cfg(test)]
pub(crate) mod tests;

use hedgerow_domain::{
    ChangeRequestSource, CommentSource, Evidence, EvidenceRecord, EvidenceRemark, Grade, Task,
};
use hedgerow_formats::escape_for_forge;
use hedgerow_store::{Store, StoreError};

pub use self::rows::{EvidenceRow, RowOutcome};
pub use self::sentence::{EvidenceSentence, SentencePart};

const OTHER_FAILURES: &str = "Other failures";

/// The latest review's evidence, unless it is about an earlier commit than the head.
pub fn head_evidence(task: &Task) -> Option<&EvidenceRecord> {
    task.evidence().filter(|record| Some(&record.commit) == task.reviewed_commit())
}

/// The head's grade and headline: its review's, unless its merge has failed since.
pub fn head_grade(task: &Task) -> Option<(Grade, &str)> {
    let record = head_evidence(task)?;
    Some(failing_merge(task).map_or((record.grade, &*record.headline), |why| (Grade::Failed, why)))
}

/// How the merge with the default branch has failed since the latest review, if it has.
pub fn failing_merge(task: &Task) -> Option<&str> {
    let notes = task.notes.iter().rev();
    notes.take_while(|note| !matches!(note, CommentSource::Review { .. })).find_map(|note| {
        let CommentSource::Rework { rework } = note else { return None };
        (rework.source == ChangeRequestSource::FailingMerge).then_some(&*rework.summary)
    })
}

/// `None` if there is no record, or its details were pruned or are in a newer format.
pub async fn read_evidence(
    store: &Store,
    record: Option<&EvidenceRecord>,
) -> Result<Option<Evidence>, StoreError> {
    let Some(record) = record else { return Ok(None) };
    let json = store.blob_unless_pruned(&record.details).await?;
    Ok(json.and_then(|json| serde_json::from_slice(&json).ok()))
}

/// The evidence in the order in which it is read.
pub struct EvidenceTable {
    pub grade: Grade,
    pub headline: EvidenceSentence,
    pub rows: Vec<EvidenceRow>,
    /// The failures, gaps and notes other than the headline, under titles. No list is empty.
    pub lists: Vec<(&'static str, Vec<EvidenceSentence>)>,
}

impl EvidenceTable {
    pub fn of(evidence: &Evidence) -> Self {
        let headline = evidence.headline();
        let mut said = vec![headline.as_str()];
        let mut lists = Vec::new();
        for (remarks, title, title_after_headline) in [
            (&evidence.failures, "Failures", OTHER_FAILURES),
            (&evidence.gaps, "Gaps", "Other gaps"),
            (&evidence.notes, "Notes", "Notes"),
        ] {
            let has_headline = remarks.first().is_some_and(|it| it.text == headline);
            let mut sentences = Vec::new();
            for EvidenceRemark { text, .. } in remarks {
                if !said.contains(&text.as_str()) {
                    said.push(text);
                    sentences.push(EvidenceSentence::parse(text));
                }
            }
            if !sentences.is_empty() {
                lists.push((if has_headline { title_after_headline } else { title }, sentences));
            }
        }
        let (headline, rows) = (EvidenceSentence::parse(&headline), rows::of(evidence));
        Self { grade: evidence.grade, headline, rows, lists }
    }

    /// The grade, with what it means where the word alone could be taken for a pass.
    pub fn title(&self) -> &'static str {
        match self.grade {
            Grade::Proven => "proven",
            Grade::Checked => "checked, with gaps",
            Grade::Unchecked => "unchecked",
            Grade::Failed => "failed",
        }
    }

    /// The grade and the headline, as one line that is safe to post.
    pub fn opening_markdown(&self) -> String {
        format!("**Evidence: {}.** {}", self.title(), self.headline.markdown())
    }

    /// Keeps only the first failure, for a text that goes on to explain them all.
    pub fn omit_other_failures(&mut self) {
        self.lists.retain(|(title, _)| *title != OTHER_FAILURES);
    }

    /// See [`evidence_markdown`].
    pub fn markdown(&self) -> String {
        let mut text = self.opening_markdown() + "\n\n| | Measured | Result |\n|---|---|---|";
        for EvidenceRow { outcome, question, answer } in &self.rows {
            let answer = escape_for_forge(&sentence::escape_prose(answer));
            text += &format!("\n| {} | {question} | {answer} |", outcome.emoji());
        }
        for (title, sentences) in &self.lists {
            text += &format!("\n\n**{title}**\n");
            text.extend(sentences.iter().map(|sentence| format!("\n- {}", sentence.markdown())));
        }
        text
    }
}

/// The evidence as Markdown that is safe to post. It has no heading and no final newline.
pub fn evidence_markdown(evidence: &Evidence) -> String {
    EvidenceTable::of(evidence).markdown()
}

/// The evidence as plain text for a terminal. It has no final newline.
pub fn evidence_text(evidence: &Evidence) -> String {
    let table = EvidenceTable::of(evidence);
    let mut text = format!("Evidence: {}. {}\n", table.title(), table.headline);
    let width = table.rows.iter().map(|row| row.question.len()).max().unwrap_or(0);
    for EvidenceRow { outcome, question, answer } in &table.rows {
        text += &format!("\n  {} {question:width$}  {answer}", outcome.symbol());
    }
    for (title, sentences) in &table.lists {
        text += &format!("\n\n{title}:");
        text.extend(sentences.iter().map(|sentence| format!("\n  - {sentence}")));
    }
    text
}

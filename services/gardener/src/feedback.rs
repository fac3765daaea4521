//! Tells the gardener what reviews, CI and maintainers have said, and what to do about it.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{ChangeRequestSource, CommentSource, Phase, Task, ThreadRef};
use hedgerow_project::without_passing_tests;
use hedgerow_session::{FEEDBACK_FILE, clarifications};
use serde::{Deserialize, Serialize};

use crate::description::open_threads;
use crate::starting_point::StartingPoint;

/// Longer feedback is cut in the prompt. The feedback file has all of it.
pub(crate) const MAX_FEEDBACK_CHARS: usize = 40_000;
pub(crate) const REPLIES_MISSING: &str = "Change nothing more, but finish again with a reply to";
const PUT_RIGHT: &str = "Put right all that the last round below raises";
const DO_OR_ANSWER: &str = "Do what the maintainers ask in the last round below. It may be only a \
                            question: then change nothing, and give the answer as your summary. \
                            If a request is mistaken, leave it and say why";
const UNRELATED_CI: &str = "If CI failed for a reason that the change did not cause, such as an \
                            outage, a flaky test or a fault on the default branch, do not work \
                            around it: change nothing, and say what shows that. A person is then \
                            asked.";
const STAND_BY: &str = "A person can waive the gates that refused this. If the task really needs \
                        what they refuse, change nothing and say why. A person is then asked.";

/// How much of a task's history a conversation has been told.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct HistoryTold {
    notes: usize,
    clarifications: usize,
    /// A conversation that goes on already has its own questions and answers.
    #[serde(default)]
    has_begun: bool,
}

impl HistoryTold {
    pub(crate) fn all_of(task: &Task) -> Self {
        Self { notes: task.notes.len(), clarifications: task.clarifications.len(), has_begun: true }
    }
}

/// The paragraphs of a prompt on what has been said since `told`. Empty if nothing has.
pub(crate) async fn since(
    context: &RepoContext,
    task: &Task,
    told: HistoryTold,
) -> Result<Vec<String>> {
    let (mut parts, rounds) = (Vec::new(), rounds(context, task, told).await?);
    if !rounds.is_empty() {
        // The latest round matters most, so it is the start that is cut.
        let skipped = rounds.chars().count().saturating_sub(MAX_FEEDBACK_CHARS);
        let shown: String = rounds.chars().skip(skipped).collect();
        let is_by_person = matches!(task.feedback(), Some(CommentSource::Rework { rework })
            if matches!(rework.source, ChangeRequestSource::Person { .. }));
        let opening = match is_by_person {
            true => DO_OR_ANSWER.to_owned(),
            false => format!("This is {}. {PUT_RIGHT}", task.revision()),
        };
        parts.push(format!(
            "{opening}, and undo nothing that an earlier round asked for. The whole text is \
             also in {FEEDBACK_FILE}, which is never committed.\n<feedback>\n{shown}</feedback>"
        ));
        let threads = open_threads(task);
        parts.extend((!threads.is_empty()).then(|| {
            format!(
                "Reply in a sentence or two to {}, in `replies` if you have `finish`. Say what you \
                 did there, or why you did not.",
                thread_list(&threads)
            )
        }));
        let is_for_ci = StartingPoint::is_revision_for(task, &ChangeRequestSource::Ci);
        parts.extend(is_for_ci.then(|| UNRELATED_CI.to_owned()));
        parts.extend(task.allowable().map(|_| STAND_BY.to_owned()));
    }
    let mut unseen = Vec::from_iter(task.clarifications.iter().skip(told.clarifications).cloned());
    if told.has_begun {
        unseen.iter_mut().for_each(|it| it.question = None);
    }
    parts.extend(clarifications(&unseen));
    Ok(parts)
}

/// Every round since `told` that asked for changes, oldest first. Empty unless this is a revision.
pub(crate) async fn rounds(
    context: &RepoContext,
    task: &Task,
    told: HistoryTold,
) -> Result<String> {
    let (mut all, open) = (String::new(), task.open_requests());
    let has_passed =
        matches!(task.feedback(), Some(CommentSource::Review { review, .. }) if review.passed);
    let is_revision = task.phase == Phase::Revising && !has_passed;
    for note in task.notes.iter().skip(told.notes).filter(|_| is_revision) {
        let (heading, text) = match note {
            CommentSource::Review { review, round, .. } if !review.passed => {
                (format!("Review {round}"), &review.text)
            }
            CommentSource::Rework { rework } => match &rework.source {
                ChangeRequestSource::Person { name } => {
                    let state = if open.contains(&rework) { "" } else { " (already answered)" };
                    (format!("Requested by {name}, a maintainer{state}"), &rework.text)
                }
                ChangeRequestSource::Ci => {
                    let log = without_passing_tests(&context.store.text(&rework.text).await?);
                    all += &format!("## CI failed\n\n{}\n\n", log.trim());
                    continue;
                }
                ChangeRequestSource::Rewrite => ("Rewritten history".to_owned(), &rework.text),
                ChangeRequestSource::FailingMerge => ("Failing merge".to_owned(), &rework.text),
                ChangeRequestSource::Conflict => ("Conflict".to_owned(), &rework.text),
            },
            CommentSource::Replies { commit: None, text: Some(text), .. } if !told.has_begun => {
                all += &format!("## Your answer\n\n{text}\n\n");
                continue;
            }
            _ => continue,
        };
        all += &format!("## {heading}\n\n{}\n\n", context.store.text(text).await?.trim());
    }
    Ok(all)
}

pub(crate) fn thread_list(threads: &[(usize, &ThreadRef)]) -> String {
    let named = threads.iter().map(|(number, thread)| format!("thread {number} ({})", thread.path));
    Vec::from_iter(named).join(", ")
}

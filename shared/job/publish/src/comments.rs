//! The text of each comment that hedgerow posts.

use hedgerow_domain::{
    ChangeRequest, ChangeRequestSource, CommentSource, CommitId, Review, Task, plural,
};
use hedgerow_formats::{code_span, escape_line};

use crate::headings::{demote_headings, quotation};

pub(crate) fn review(
    task: &Task,
    review: &Review,
    text: &str,
    round: u32,
    step: u32,
    retries: u32,
) -> String {
    let (word, marker) =
        if review.passed { ("passed", "[REVIEW_PASSED]") } else { ("failed", "[REVIEW_FAILED]") };
    let mut facts = vec![format!("Commit {}", review.commit.short())];
    if task.steps() > 1 {
        facts.push(format!("step {step} of {}", task.steps()));
    }
    facts.push(match &review.model {
        Some(model) => format!("read by {}", code_span(model)),
        None => "no model read this change".to_owned(),
    });
    let limit = task.limits.retries;
    facts.push(match review.passed {
        true if retries == 0 => "no revision was needed".to_owned(),
        true => format!("after {}", plural(retries, "revision")),
        false if retries < limit => format!("sent back for revision {} of {limit}", retries + 1),
        false => "no revisions are left".to_owned(),
    });
    match review.passed {
        true => facts.push(format!("cost {}", task.spent)),
        false if task.spent.tokens > 0 => facts.push(format!("{} so far", task.spent)),
        false => {}
    }
    // In a passing review, the model's text is already quoted, and the gates' facts follow it.
    let text = match review.model.is_some() && !review.passed {
        true => quotation(text.trim()),
        false => demote_headings(text.trim()),
    };
    format!("### Review {round}: {word}\n\n{}\n\n{text}\n\n{marker}", facts.join(" · "))
}

pub(crate) fn rework(rework: &ChangeRequest) -> String {
    let heading = match &rework.source {
        ChangeRequestSource::Person { .. } => "Changes were requested",
        ChangeRequestSource::Ci => "CI failed",
        ChangeRequestSource::Conflict => "The branch has a conflict",
        ChangeRequestSource::Rewrite => "The default branch was rewritten",
    };
    format!(
        "### {heading}\n\n{} This is a draft again until it passes review.",
        escape_line(&rework.summary)
    )
}

pub(crate) fn escalation(task: &Task, reason: &str, earlier: &[CommentSource]) -> String {
    let rounds: String = earlier
        .iter()
        .filter_map(|note| match note {
            CommentSource::Review { review, round, .. } => {
                let word = if review.passed { "passed" } else { "failed" };
                let (commit, summary) = (review.commit.short(), escape_line(&review.summary));
                Some(format!("- Review {round} {word} on {commit}: {summary}\n"))
            }
            _ => None,
        })
        .collect();
    let next = format!(
        "Work has stopped. Push a fix of your own, run {} to start the counts again, \
         or close this pull request.",
        code_span(&format!("hedgerow retry {}", task.name()))
    );
    let parts = ["### This needs a person", &escape_line(reason), rounds.trim_end(), &next];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

pub(crate) fn replayed(from: &CommitId, to: &CommitId) -> String {
    format!(
        "### The default branch was rewritten\n\nThis branch held commits that were removed from \
         it. Its own commits were made again on the new history, and {} replaces {}. Reset your \
         copy of the branch, and do not merge the old one into it.",
        to.short(),
        from.short()
    )
}

pub(crate) fn ending(reason: &str) -> String {
    format!("### Closed\n\n{} The branch is kept.", escape_line(reason))
}

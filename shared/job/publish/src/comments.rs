//! The text of each comment that hedgerow posts.

use hedgerow_domain::{
    ChangeRequest, ChangeRequestSource, CommentSource, CommitId, Evidence, Review, Task, plural,
};
use hedgerow_formats::{code_span, escape_line};

use crate::evidence::in_review;
use crate::headings::{demote_headings, quotation};

/// Where a review stands in its task's history.
pub(crate) struct ReviewPlace {
    pub round: u32,
    pub step: u32,
    pub retries: u32,
    /// Whether an escalation is the next comment.
    pub is_escalated: bool,
}

pub(crate) fn review(
    task: &Task,
    review: &Review,
    evidence: Option<&Evidence>,
    text: &str,
    ReviewPlace { round, step, retries, is_escalated }: ReviewPlace,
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
        false if retries >= limit => "no revisions are left".to_owned(),
        false if is_escalated => "left to a person".to_owned(),
        false => format!("sent back for revision {} of {limit}", retries + 1),
    });
    match review.passed {
        true => facts.push(format!("cost {}", task.spent)),
        false if task.spent.tokens > 0 => facts.push(format!("{} so far", task.spent)),
        false => {}
    }
    let table = evidence.map(in_review);
    // In a passing review, the model's text is already quoted.
    let text = match review.model.is_some() && !review.passed {
        true => quotation(text.trim()),
        false => demote_headings(text.trim()),
    };
    // Without the rule, a list at the start of the text would continue the evidence's last list.
    let text = match table {
        Some(table) if text.is_empty() => table,
        Some(table) => format!("{table}\n\n---\n\n{text}"),
        None => text,
    };
    format!("### Review {round}: {word}\n\n{}\n\n{text}\n\n{marker}", facts.join(" · "))
}

pub(crate) fn rework(rework: &ChangeRequest) -> String {
    let heading = match &rework.source {
        ChangeRequestSource::Person { .. } => "Changes were requested",
        ChangeRequestSource::Ci => "CI failed",
        ChangeRequestSource::Conflict => "The branch has a conflict",
        ChangeRequestSource::FailingMerge => "The checks fail when this is merged",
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
    let allowable = task.allowable().filter(|_| !reason.contains("hedgerow allow"));
    let allow = allowable.map_or(String::new(), |evidence| {
        format!(
            "To accept the gates' objections to {}, comment `/hedgerow allow` or run {}.",
            evidence.commit.short(),
            code_span(&format!("hedgerow allow {}", task.name()))
        )
    });
    let parts = ["### This needs a person", &escape_line(reason), rounds.trim_end(), &allow, &next];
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

pub(crate) fn refusal(by: &str, reason: &str) -> String {
    format!("### The command from {} was refused\n\n{}", escape_line(by), escape_line(reason))
}

pub(crate) fn ending(reason: &str) -> String {
    format!("### Closed\n\n{} The branch is kept.", escape_line(reason))
}

//! The text of each comment that hedgerow posts.

use hedgerow_domain::{
    ChangeRequestSource, CommentSource, CommitId, Evidence, Review, Task, plural,
};
use hedgerow_formats::{code_span, escape_line};

use crate::evidence::in_review;
use crate::headings::{demote_headings, quotation};

pub(crate) const HELP: &str = "### Commands\n\n\
    That is not a command that hedgerow knows. People with write access can use these:\n\n\
    - `/hedgerow revise TEXT` asks for a change, or asks a question. So does a comment on a line.\n\
    - `/hedgerow retry` tries again after the work has stopped.\n\
    - `/hedgerow allow` accepts the gates' objections to the latest commit.\n\
    - `/hedgerow cancel` ends the work, and closes this pull request.";

/// Where a review stands in its task's history, and what else its comment has to say.
pub(crate) struct ReviewPlace {
    pub round: u32,
    pub step: u32,
    pub retries: u32,
    /// What made a change necessary, as [`cause`] gives it.
    pub cause: Option<&'static str>,
    /// The [`answer`] to the request that this round carried out.
    pub reply: Option<String>,
    /// [`what_next`], if the work stops here.
    pub escalation: Option<String>,
}

pub(crate) fn review(
    task: &Task,
    review: &Review,
    evidence: Option<&Evidence>,
    text: &str,
    ReviewPlace { round, step, retries, cause, reply, escalation }: ReviewPlace,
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
        true => match cause {
            Some(cause) => format!("after {cause}"),
            None if retries == 0 => "no revision was needed".to_owned(),
            None => format!("after {}", plural(retries, "revision")),
        },
        false if retries >= limit => "no revisions are left".to_owned(),
        false if escalation.is_some() => "left to a person".to_owned(),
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
    // What a person must read comes first, because a long review is cut at its end.
    let heading = format!("### Review {round}: {word}\n\n{}", facts.join(" · "));
    let escalation = escalation.map(|text| format!("**This needs a person.** {text}"));
    paragraphs([Some(heading), escalation, reply, Some(text), Some(marker.to_owned())])
}

/// The latest request for a change, which got no comment of its own, unless a review has passed since.
pub(crate) fn cause(earlier: &[CommentSource]) -> Option<&'static str> {
    let is_pass = |note: &_| matches!(note, CommentSource::Review { review, .. } if review.passed);
    earlier.rsplit(is_pass).next()?.iter().rev().find_map(|note| {
        let CommentSource::Rework { rework } = note else { return None };
        Some(match rework.source {
            ChangeRequestSource::Person { .. } => "a requested change",
            ChangeRequestSource::Ci => "a failure in CI",
            ChangeRequestSource::Conflict => "a conflict",
            ChangeRequestSource::FailingMerge => "a merge that failed the checks",
            ChangeRequestSource::Rewrite => "a rewrite of the default branch",
        })
    })
}

fn paragraphs(parts: impl IntoIterator<Item = Option<String>>) -> String {
    Vec::from_iter(parts.into_iter().flatten().filter(|part| !part.is_empty())).join("\n\n")
}

/// The reply to what a person said outside a thread. `commit` is `None` if nothing was changed.
pub(crate) fn answer(commit: Option<&CommitId>, text: &str) -> String {
    let opening = match commit {
        Some(commit) => format!("The revision is in {}. The gardener says:", commit.short()),
        None => "The gardener's answer. Nothing was changed:".to_owned(),
    };
    format!("{opening}\n\n{}", quotation(text.trim()))
}

/// It never says that a request was met, because the model may have declined it.
pub(crate) fn in_thread(commit: Option<&CommitId>, text: &str) -> String {
    let outcome = match commit {
        Some(commit) => format!("The revision is in {}.", commit.short()),
        None => "Nothing was changed.".to_owned(),
    };
    paragraphs([Some(quotation(text.trim())), Some(outcome)])
}

pub(crate) fn question(task: &Task, text: &str) -> String {
    format!(
        "### A question\n\n{}\n\nThe work continues when someone with write access replies here, \
         or runs {}.",
        quotation(text.trim()),
        code_span(&format!("hedgerow retry {} --note TEXT", task.name()))
    )
}

pub(crate) fn acknowledged(by: &str, mutes_rule: bool) -> String {
    let rule = if mutes_rule { ", and will not propose this rule's findings again" } else { "" };
    format!("Noted. hedgerow will remember what {} said in later tasks{rule}.", escape_line(by))
}

pub(crate) fn escalation(task: &Task, reason: &str, earlier: &[CommentSource]) -> String {
    format!("### This needs a person\n\n{}", what_next(task, reason, earlier))
}

/// Why the work stopped, the failed reviews that led to it, and what a person can do.
pub(crate) fn what_next(task: &Task, reason: &str, earlier: &[CommentSource]) -> String {
    let mut rounds = String::new();
    for note in earlier {
        match note {
            CommentSource::Review { review, .. } if review.passed => rounds.clear(),
            CommentSource::Review { review, round, .. } => {
                let (commit, summary) = (review.commit.short(), escape_line(&review.summary));
                rounds += &format!("- Review {round} failed on {commit}: {summary}\n");
            }
            _ => {}
        }
    }
    let allowable = task.allowable().filter(|_| !reason.contains("hedgerow allow"));
    let allow = allowable.map(|evidence| {
        format!(
            "To accept the gates' objections to {}, comment `/hedgerow allow` or run {}.",
            evidence.commit.short(),
            code_span(&format!("hedgerow allow {}", task.name()))
        )
    });
    let next = format!(
        "Work has stopped. Comment `/hedgerow revise TEXT` to say what to do, or run {} to try \
         again. You can also push a fix of your own, or close this pull request.",
        code_span(&format!("hedgerow retry {}", task.name()))
    );
    paragraphs([Some(escape_line(reason)), Some(rounds.trim_end().to_owned()), allow, Some(next)])
}

pub(crate) fn partly_replayed(summary: &str) -> String {
    format!(
        "### The default branch was rewritten\n\n{} Reset your copy of the branch, and do not merge \
         the old one into it.",
        escape_line(summary)
    )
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

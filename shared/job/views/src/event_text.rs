//! Describes each task event in one line, for `log`, live progress and the dashboard's timeline.

use hedgerow_domain::{
    Answer, BlobId, ParsedTask, TaskEvent as Event, TaskOrigin, detector_display_name, plural,
};
use hedgerow_formats::one_line;

/// A prefix of the hash that is long enough for `hedgerow blob`.
fn blob(id: &BlobId) -> String {
    format!("[blob {}]", id.as_str().get(..12).unwrap_or(id.as_str()))
}

fn describe_file(reading: &ParsedTask) -> String {
    match reading {
        ParsedTask::Valid(brief) => format!("\"{}\" {}", brief.title, blob(&brief.text)),
        ParsedTask::Invalid(cause) => format!("invalid. {cause}"),
    }
}

fn words(answer: &Answer) -> String {
    let replies = answer.replies.iter().map(|reply| reply.text.as_str());
    Vec::from_iter(answer.text.as_deref().into_iter().chain(replies)).join(" ")
}

/// Like [`describe`], but without blob hashes, for displays that link to blobs or omit them.
pub fn describe_without_hashes(event: &Event) -> String {
    let blobs = event.blobs().into_iter();
    blobs.fold(describe(event), |text, (_, id)| text.replace(&format!(" {}", blob(id)), ""))
}

/// The event in a sentence, with the hashes of its blobs.
pub fn describe(event: &Event) -> String {
    match event {
        Event::Filed { identity, reading } => {
            let source = match &identity.origin {
                TaskOrigin::Backlog => identity.path.clone(),
                TaskOrigin::Audit(found) => {
                    format!("an audit with {}", detector_display_name(&found.detector))
                }
                TaskOrigin::Adopted { by, .. } => format!("a pull request by {by}"),
                TaskOrigin::Issue(issue) => {
                    format!("issue #{}, at the request of {}", issue.number, issue.started_by)
                }
                TaskOrigin::Repair(repair) => {
                    format!("pull request #{} at {}", repair.number, repair.commit.short())
                }
                TaskOrigin::Direct { by } => format!("a request by {by}"),
                TaskOrigin::Scheduled { file, .. } => format!("the schedule in {file}"),
            };
            format!("Filed from {source}: {}", describe_file(reading))
        }
        Event::Reread { reading } => format!("The task file changed: {}", describe_file(reading)),
        Event::EditSetAside { .. } => {
            "The task file changed. The work continues with the text that it started from."
                .to_owned()
        }
        Event::Queued => "Queued for a slot.".to_owned(),
        Event::Held { hold } => hold.to_string(),
        Event::Admitted { limits, .. } => format!(
            "Admitted, with at most {} and {}.",
            plural(limits.retries, "revision"),
            plural(limits.tokens, "token")
        ),
        Event::Prioritised { priority } => format!("Its priority is now {priority}."),
        Event::Planned { steps } => {
            format!("Planned {}: {}", plural(steps.len(), "step"), steps.join("; "))
        }
        Event::TurnStarted { estimate, is_turn: true } => {
            format!("Called the model, with an estimate of {estimate}.")
        }
        Event::TurnStarted { estimate, .. } => {
            format!("Called the model to review an action, with an estimate of {estimate}.")
        }
        Event::TurnEnded { spent, outage, exchange, .. } => {
            let outcome = if *outage { "The call failed" } else { "The model answered" };
            format!("{outcome}, for {spent} {}", blob(exchange))
        }
        Event::Checkpointed { checkpoint } => format!("Saved the work so far {}", blob(checkpoint)),
        Event::ConversationDropped { keeps_edits, .. } => {
            let with = if *keeps_edits { ", with any edits so far" } else { "" };
            format!("The conversation cannot go on. A retry starts a new one{with}.")
        }
        Event::ActionReviewed { review } => {
            let verdict = if review.approved { "Allowed" } else { "Blocked" };
            let by = if review.by_model { "the model" } else { "the rules" };
            let mut parts = vec![format!("{verdict} by {by}: {}", review.action)];
            parts.extend(review.concerns.first().map(|concern| format!("({concern})")));
            parts.extend(review.feedback.as_ref().map(blob));
            parts.join(" ")
        }
        Event::UsedNetwork { hosts } => hosts.to_string(),
        Event::LinterGaveUp { reason } => format!("The linter's fix was undone. {reason}"),
        Event::ChecksFailed { summary, output } => format!("{summary} {}", blob(output)),
        Event::Committed { change } => format!(
            "Committed {} after {} passed {}: {} {}",
            change.head.commit.short(),
            plural(change.checks.len(), "check"),
            blob(&change.check_output),
            one_line(&change.summary, 160),
            blob(&change.head.patch)
        ),
        Event::Pushed { commit } => format!("Pushed {}.", commit.short()),
        Event::StepUnchanged { summary } => format!("The step needed no change: {summary}"),
        Event::ConversationSaved { checkpoint: Some(saved) } => {
            format!("Saved the conversation {}", blob(saved))
        }
        Event::ConversationSaved { .. } => "The turn left no conversation to save.".to_owned(),
        Event::Asked { question } if question.nothing_to_change => {
            format!("The gardener found nothing to change: {}", question.text)
        }
        Event::Asked { question } => format!("The gardener asked: {}", question.text),
        Event::Guided { guidance } => format!("{} said: {}", guidance.by, guidance.text),
        Event::Continued => "The work goes on with that reply.".to_owned(),
        Event::Answered { answer } => format!("Answered, with no change: {}", words(answer)),
        Event::RepliesDrafted { answer } => {
            format!("Will reply once the change passes: {}", words(answer))
        }
        Event::RepliesReleased => "The replies to people's requests are next posted.".to_owned(),
        Event::EvidenceGathered { evidence } => format!(
            "The evidence for {} is graded {}: {} {}",
            evidence.commit.short(),
            evidence.grade,
            evidence.headline,
            blob(&evidence.details)
        ),
        Event::VerdictUnclear => "The verdict was unclear.".to_owned(),
        Event::Reviewed { review } => format!(
            "The review of {} {}: {} {}",
            review.commit.short(),
            if review.passed { "passed" } else { "failed" },
            review.summary,
            blob(&review.text)
        ),
        Event::StepApproved { next } => format!("Moved on to step {next}."),
        Event::Readied => "Ready for a person to merge.".to_owned(),
        Event::ReadyAgain => "Ready again: its last review still stands.".to_owned(),
        Event::Allowed { commit, by } => {
            format!("{by} accepted the gates' objections to {}.", commit.short())
        }
        Event::ReviewReopened => "The same commit goes to review again.".to_owned(),
        Event::BaseMoved { tip } => format!("The default branch moved to {}.", tip.short()),
        Event::MergeChecked { tip, passed } => {
            let outcome = if *passed { "passes" } else { "does not pass" };
            format!("The merge with {} {outcome} the checks.", tip.short())
        }
        Event::MergeCheckSkipped { tip, reason } => {
            format!("The merge with {} could not be checked. {reason}", tip.short())
        }
        Event::CiRerun { commit } => format!("Started the failed CI of {} again.", commit.short()),
        Event::CiPassed => "CI passes now.".to_owned(),
        Event::ReworkAsked { rework } => format!("{} {}", rework.summary, blob(&rework.text)),
        Event::SentBack => "Sent back to the gardener.".to_owned(),
        Event::Published { pull: None } => "There was no pull request to update.".to_owned(),
        Event::Published { pull: Some(pull) } => {
            let posted = pull.comments.iter().filter(|text| **text != BlobId::of(b""));
            let facts = [
                if pull.draft { "draft" } else { "ready" }.to_owned(),
                plural(posted.count(), "comment"),
            ];
            format!(
                "Published pull request #{}: {}.",
                pull.number,
                [&facts[..], &pull.labels].concat().join(", ")
            )
        }
        Event::CommentGivenUp { reason } => format!("A comment could not be posted. {reason}"),
        Event::Noticed { .. } => "Sent a notice that the task needs a person.".to_owned(),
        Event::FoundOpen => "Its pull request was found still open.".to_owned(),
        Event::HeadMoved { head } => {
            format!("Someone else pushed {} {}", head.commit.short(), blob(&head.patch))
        }
        Event::BranchUpdated { head } => format!(
            "Someone updated the branch to {}, with the same change {}",
            head.commit.short(),
            blob(&head.patch)
        ),
        Event::BaseRewritten => {
            "The default branch was rewritten, and does not contain the branch's base.".to_owned()
        }
        Event::BaseRestored => "The default branch contains the branch's base again.".to_owned(),
        Event::ReplayMade { replay } => format!(
            "Rebuilt the branch on the rewritten history, as {} {}",
            replay.head.commit.short(),
            blob(&replay.head.patch)
        ),
        Event::Replayed { commit } => format!("Replaced the branch with {}.", commit.short()),
        Event::Heard { by, .. } => format!("Read a comment by {by}."),
        Event::CommandRefused { reason, .. } => format!("Refused the command. {reason}"),
        Event::HelpAsked { .. } => "The command is unknown, so it gets a list of them.".to_owned(),
        Event::Remarked { remark, mutes_rule } => {
            let muted = if *mutes_rule { ", muting its rule" } else { "" };
            format!("{} said on closing it{muted}: {}", remark.by, remark.text)
        }
        Event::Reopened => "The pull request was reopened.".to_owned(),
        Event::Merged => "Merged.".to_owned(),
        Event::Archived { commit: Some(commit) } => {
            format!("Moved the task file out of the backlog in {}.", commit.short())
        }
        Event::Archived { commit: None } => "Done: there is no task file to move.".to_owned(),
        Event::Ended { reason, .. } => format!("Ended. {reason}"),
        Event::Waited { reason, .. } => format!("Waiting. {reason}"),
        Event::Resumed => "Resumed.".to_owned(),
        Event::Crashed { reason } => format!("Crashed. {reason}"),
        Event::TimedOut { reason } => format!("Timed out. {reason}"),
        Event::HandedBack { reason } => format!("The worker released the job. {reason}"),
        Event::Escalated { reason } | Event::PublishingFailed { reason } => {
            format!("Escalated. {reason}")
        }
        Event::Retried { add_tokens: 0, .. } => "Retried: its counters were reset.".to_owned(),
        Event::Retried { add_tokens, .. } => {
            format!("Retried, with {} more.", plural(*add_tokens, "token"))
        }
    }
}

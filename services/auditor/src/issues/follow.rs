//! Records what writers have done on the issue of an unfinished task, or on the pull request that it
//! repairs.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{ChangeRequestSource, ForgeObservation, Guidance, Task, TaskId, UserCommand};
use hedgerow_forge::{AuthorRole, Post};
use hedgerow_formats::{SlashCommand, shorten};
use hedgerow_publish::{issue_question_key, origin_item};
use hedgerow_runtime::ClaimedJob;

use super::{command_in, has_heard};
use crate::backlog::redacted;
use crate::poll_pull_requests::{rework, send_observation};
use crate::writers_text::visible_words;

/// A note is kept in an event, and events are small.
const MAX_NOTE_CHARS: usize = 8_000;

pub(crate) async fn follow(job: &ClaimedJob, context: &RepoContext, id: &TaskId) -> Result<()> {
    let mut task = context.store.task(id).await?;
    let Some(item) = origin_item(&task) else { return Ok(()) };
    let issue = context.forge.issue_discussion(item).await?;
    if task.head.is_none() && issue.as_ref().is_none_or(|issue| !issue.is_open) {
        let what = if issue.is_some() { "closed" } else { "deleted, moved or made confidential" };
        let reason = format!("Issue {} was {what}.", item.number());
        return send_observation(job, &task, ForgeObservation::Closed { reason }).await;
    }
    let comments = issue.map(|issue| issue.comments).unwrap_or_default();
    if let Some(answer) = answer(context, &task, &comments) {
        send_observation(job, &task, answer).await?;
        task = context.store.task(id).await?;
    }
    for post in &comments {
        // A `/hedgerow fix` after a cancellation starts a new task.
        if task.is_over() {
            break;
        }
        if let Some(command) = command_in(post).filter(|_| !has_heard(&task, &post.id))
            && let Some(user_command) = user_command(context, &task, post, command).await?
        {
            let (id, by, also_heard) = (post.id.clone(), post.author.clone(), Vec::new());
            let observation = ForgeObservation::UserCommand { id, by, user_command, also_heard };
            send_observation(job, &task, observation).await?;
            task = context.store.task(&task.id).await?;
        }
    }
    Ok(())
}

/// All that writers have said since the open question was posted, as one reply. A cancellation
/// among it takes precedence.
fn answer(context: &RepoContext, task: &Task, comments: &[Post]) -> Option<ForgeObservation> {
    let key = issue_question_key(task)?;
    let asked = comments.iter().position(|post| post.key.as_ref() == Some(&key))?;
    let (mut posts, mut texts) = (Vec::new(), Vec::new());
    for post in comments[asked..].iter().filter(|post| !has_heard(task, &post.id)) {
        texts.push(match command_in(post) {
            Some(SlashCommand::Cancel) => return None,
            Some(SlashCommand::Revise(text) | SlashCommand::Fix(text)) if !text.is_empty() => text,
            None if post.role == AuthorRole::Writer => post.body.clone(),
            _ => continue,
        });
        posts.push(post);
    }
    let (last, earlier) = posts.split_last()?;
    Some(ForgeObservation::UserCommand {
        id: last.id.clone(),
        by: last.author.clone(),
        user_command: UserCommand::Reply(guidance(context, last, &texts.join("\n\n"))),
        also_heard: earlier.iter().map(|post| post.id.clone()).collect(),
    })
}

/// `None` if the command has to wait for a later poll.
async fn user_command(
    context: &RepoContext,
    task: &Task,
    post: &Post,
    command: SlashCommand,
) -> Result<Option<UserCommand>> {
    let retry = |note| UserCommand::Retry { limits: context.limits(), note };
    Ok(Some(match command {
        SlashCommand::Cancel => UserCommand::Cancel,
        SlashCommand::Retry => {
            let note = SlashCommand::with_rest(&post.body).map(|(_, rest)| rest);
            retry(note.filter(|note| !note.is_empty()).map(|note| guidance(context, post, &note)))
        }
        SlashCommand::Revise(text) | SlashCommand::Fix(text) => match &task.head {
            _ if text.is_empty() => retry(None),
            Some(_) => {
                let text = visible_words(&text);
                let source = ChangeRequestSource::Person { name: post.author.clone() };
                let summary = format!("{} asked for changes: {text}", post.author);
                UserCommand::Revise(rework(context, source, &summary, &text).await?)
            }
            None if task.escalation.is_some() => retry(Some(guidance(context, post, &text))),
            // It is heard once there is a change to revise.
            None => return Ok(None),
        },
        // `allow` accepts what a review said about one commit, so it belongs on the pull request.
        SlashCommand::Allow | SlashCommand::Unknown(_) => UserCommand::Help,
    }))
}

fn guidance(context: &RepoContext, post: &Post, text: &str) -> Guidance {
    let text = shorten(redacted(&context.store, &visible_words(text)).trim(), MAX_NOTE_CHARS);
    Guidance { by: post.author.clone(), text }
}

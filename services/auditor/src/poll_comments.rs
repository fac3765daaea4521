//! Turns what writers have said on an open pull request into commands for its task.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::{CommentSource, ForgeObservation, Guidance, Task, UserCommand};
use hedgerow_forge::MaintainerRequest;
use hedgerow_formats::SlashCommand;
use hedgerow_publish::comment_key;
use hedgerow_runtime::ClaimedJob;

use crate::poll_pull_requests::send_observation;
use crate::request_text::{change_request, guidance, is_request};
use crate::writers_text::visible_words;

pub(crate) async fn hear(
    job: &ClaimedJob,
    context: &RepoContext,
    task: &Task,
    number: u64,
) -> Result<()> {
    let requests = context.forge.requests(number).await?;
    let mut unheard = Vec::from_iter(requests.into_iter().flat_map(with_threads_apart));
    unheard.retain(|request| !task.heard.contains(&request.id));
    let (mut words, mut last) = (Vec::new(), Vec::new());
    for request in unheard {
        match command(context, task, &request) {
            None => words.push(request),
            // These would start a job, for which a request for changes would then have to wait.
            Some(command @ (UserCommand::Retry { .. } | UserCommand::Help)) => {
                last.push((request, command));
            }
            Some(command) => send(job, task, &[request], command).await?,
        }
    }
    hear_words(job, context, task, words).await?;
    for (request, command) in last {
        send(job, task, &[request], command).await?;
    }
    Ok(())
}

/// A review with a command and comments on lines is two requests, each heard in its own time.
fn with_threads_apart(mut review: MaintainerRequest) -> Vec<MaintainerRequest> {
    let text = match review.action {
        _ if review.threads.is_empty() => return vec![review],
        // The threads' request ends the escalation first, so the retry's note has to go with it.
        Some(SlashCommand::Retry) => retry_note(&std::mem::take(&mut review.text)),
        Some(SlashCommand::Allow | SlashCommand::Unknown(_)) => String::new(),
        _ => return vec![review],
    };
    let on_lines = MaintainerRequest {
        id: format!("{}-threads", review.id),
        action: Some(SlashCommand::Revise(text.clone())),
        text,
        threads: std::mem::take(&mut review.threads),
        ..review.clone()
    };
    vec![review, on_lines]
}

fn retry_note(comment: &str) -> String {
    SlashCommand::with_rest(comment).map(|(_, rest)| visible_words(&rest)).unwrap_or_default()
}

/// `None` for a plain comment or a request for changes.
fn command(context: &RepoContext, task: &Task, request: &MaintainerRequest) -> Option<UserCommand> {
    Some(match request.action.as_ref()? {
        SlashCommand::Revise(_) | SlashCommand::Fix(_) => return None,
        SlashCommand::Retry => {
            let note = Some(retry_note(&request.text)).filter(|text| !text.is_empty());
            let note = note.map(|text| Guidance { by: request.author.clone(), text });
            UserCommand::Retry { limits: context.limits(), note }
        }
        SlashCommand::Allow => UserCommand::Allow { comments_before: notes_before(task, request) },
        SlashCommand::Cancel => UserCommand::Cancel,
        SlashCommand::Unknown(_) => UserCommand::Help,
    })
}

/// Plain comments stay unheard until they answer a question, or go with a request such as "see
/// above".
async fn hear_words(
    job: &ClaimedJob,
    context: &RepoContext,
    task: &Task,
    mut words: Vec<MaintainerRequest>,
) -> Result<()> {
    let asked = task.notes.iter().rposition(|note| matches!(note, CommentSource::Question { .. }));
    let asked = asked.filter(|_| task.question.is_some());
    let is_reply = |it: &MaintainerRequest| {
        it.threads.is_empty() && asked.is_some_and(|asked| notes_before(task, it) > asked)
    };
    if words.iter().any(|it| is_request(it) && !is_reply(it)) {
        // A request waits for the running job, and its text need not be stored at every poll.
        if task.job().is_some() && !task.is_checking_merge() {
            return Ok(());
        }
        let request = change_request(context, task, &words).await?;
        return send(job, task, &words, UserCommand::Revise(request)).await;
    }
    words.retain(is_reply);
    match guidance(&words) {
        Some(reply) => send(job, task, &words, UserCommand::Reply(reply)).await,
        None => Ok(()),
    }
}

/// How many of the task's notes its author could have read.
fn notes_before(task: &Task, request: &MaintainerRequest) -> usize {
    let is_before = |index: &usize| request.follows.contains(&comment_key(task, *index));
    (0..task.notes.len()).rfind(is_before).map_or(0, |index| index + 1)
}

/// Sends one command for all of these comments, in the name of the last.
pub(crate) async fn send(
    job: &ClaimedJob,
    task: &Task,
    comments: &[MaintainerRequest],
    user_command: UserCommand,
) -> Result<()> {
    let Some((last, earlier)) = comments.split_last() else { return Ok(()) };
    let (id, by) = (last.id.clone(), last.author.clone());
    let also_heard = earlier.iter().map(|comment| comment.id.clone()).collect();
    send_observation(job, task, ForgeObservation::UserCommand { id, by, user_command, also_heard })
        .await
}

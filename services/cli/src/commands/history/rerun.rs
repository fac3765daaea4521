//! `replay --rerun`: runs the recorded replies through the current tools and rules.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use hedgerow_agent::{RecordedAction, RerunOutcome};
use hedgerow_domain::{AgentRole, Stream, Task, plural};
use hedgerow_formats::one_line;
use hedgerow_model::Message;
use serde::Serialize;

use super::blobs::{self, print_quoted};
use super::recordings::{RecordedConversation, Recordings, SkippedTurns};
use super::replay::history_to;
use crate::context::CliContext;
use crate::error::{CommandError, INTERRUPTED, Result};
use crate::output::{print, print_json};
use crate::rerun_folder;
use crate::workers::stop_signal;

/// Must match the length to which events truncate an action, because the two are compared.
const MAX_ACTION_CHARS: usize = 200;
const CLONE_HINT: &str = "A rerun needs the default branch's commits from the time of the \
                          recording. Name a clone that has them with --clone PATH.";

#[derive(Serialize)]
struct RerunReport {
    same: bool,
    conversations: Vec<ConversationReport>,
    skipped: Vec<SkippedTurns>,
}

#[derive(Serialize)]
struct ConversationReport {
    speaker: AgentRole,
    /// The versions of the events that record its turns.
    events: Vec<i64>,
    recorded_strictness: String,
    strictness: &'static str,
    difference: Option<FirstDifference>,
    /// Every recorded action that the rules block at `strictness`.
    blocked: Vec<JudgedAction>,
    /// The actions that `strictness` would send to a reviewing model.
    for_the_model: Vec<JudgedAction>,
}

#[derive(Serialize)]
#[serde(tag = "in", rename_all = "snake_case")]
enum FirstDifference {
    Message { event: i64, recorded: Option<Message>, now: Option<Message> },
    Files { event: i64, files: Vec<String> },
}

#[derive(Serialize)]
struct JudgedAction {
    event: i64,
    action: String,
    warnings: Vec<String>,
    was_blocked: bool,
}

/// Exits with 1 if anything differs, as `diff` does.
pub async fn rerun(
    app: &CliContext,
    text: &str,
    to: Option<i64>,
    clone: Option<String>,
) -> Result<ExitCode> {
    // Catch the signal: if it ended the process, the scratch workspace would be left behind.
    let stopped = stop_signal()?;
    tokio::select! {
        status = compare(app, text, to, clone) => status,
        () = stopped => Ok(ExitCode::from(INTERRUPTED)),
    }
}

async fn compare(
    app: &CliContext,
    text: &str,
    to: Option<i64>,
    clone: Option<String>,
) -> Result<ExitCode> {
    let task = app.task(text).await?;
    let (stream, history) = (Stream::Task(task.id.clone()), history_to(app, &task, to).await?);
    let Recordings { conversations, skipped, .. } =
        Recordings::read(app.store(), &stream, &history).await?;
    let conversations = match conversations.is_empty() {
        true => Vec::new(),
        false => run_all(app, &task, conversations, clone).await?,
    };
    let report = RerunReport {
        same: conversations.iter().all(ConversationReport::is_same),
        conversations,
        skipped,
    };
    if app.json { print_json(&report) } else { report.print() }?;
    Ok(if report.same { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn run_all(
    app: &CliContext,
    task: &Task,
    conversations: Vec<RecordedConversation>,
    clone: Option<String>,
) -> Result<Vec<ConversationReport>> {
    let repo = &task.identity.repo;
    let source = clone.map_or_else(|| Ok(repo.clone()), |clone| app.repo(&clone))?;
    let unreachable = |error| CommandError::failure(error).hint(CLONE_HINT);
    let mut context = app.worker_context.open(&source, app.store()).await.map_err(unreachable)?;
    context.allow_editing_ci_for(task).await?;
    let scratch = rerun_folder::make(&app.worker_context.environment.home);
    let scratch = Arc::new(scratch.context("cannot make a scratch workspace")?);

    let mut compared = Vec::new();
    for conversation in conversations {
        let RecordedConversation { scene, exchanges, outcome, .. } = &conversation;
        for commit in [&scene.base, &scene.tip] {
            if !context.mirror.has_commit(commit).await? {
                return Err(CommandError::failure(format!(
                    "{source} does not have the commit {commit}"
                ))
                .hint(CLONE_HINT));
            }
        }
        let head = outcome.as_ref().map(|(_, head)| head);
        let (rerun, files) =
            hedgerow_session::rerun(&mut context, (repo, scratch.clone()), scene, exchanges, head)
                .await?;
        let strictness = context.settings.action_review.strictness.as_str();
        compared.push(ConversationReport::of(conversation, strictness, rerun, &files));
    }
    Ok(compared)
}

impl ConversationReport {
    fn of(
        recorded: RecordedConversation,
        strictness: &'static str,
        now: RerunOutcome,
        files: &[PathBuf],
    ) -> Self {
        let RecordedConversation { scene, turns, outcome, .. } = recorded;
        let judged = |RecordedAction { exchange, vetting }| {
            let (turn, action) =
                (&turns[exchange], one_line(&vetting.description, MAX_ACTION_CHARS));
            let was_blocked = turn.blocked.contains(&action);
            JudgedAction { event: turn.event, action, warnings: vetting.warnings, was_blocked }
        };
        let difference = match (now.difference, outcome) {
            (Some(hedgerow_agent::RerunDifference { exchange, recorded, now }), _) => {
                Some(FirstDifference::Message { event: turns[exchange].event, recorded, now })
            }
            (None, Some((event, _))) if !files.is_empty() => {
                let files = files.iter().map(|file| file.to_string_lossy().into_owned()).collect();
                Some(FirstDifference::Files { event, files })
            }
            (None, _) => None,
        };
        Self {
            speaker: scene.speaker,
            events: turns.iter().map(|turn| turn.event).collect(),
            recorded_strictness: scene.strictness,
            strictness,
            difference,
            blocked: now.blocked.into_iter().map(judged).collect(),
            for_the_model: now.for_the_model.into_iter().map(judged).collect(),
        }
    }

    fn is_same(&self) -> bool {
        self.difference.is_none() && self.blocked.iter().all(|action| action.was_blocked)
    }

    fn print(&self) -> Result<()> {
        let (speaker, verdict) =
            (self.speaker, if self.is_same() { "the same" } else { "different" });
        print(format!("The {speaker}'s {}: {verdict}.", turns(&self.events)))?;
        let is_other =
            speaker == AgentRole::Gardener && self.strictness != self.recorded_strictness;
        if is_other {
            let (then, now) = (one_line(&self.recorded_strictness, 20), self.strictness);
            print(format!("  Recorded as {then}, and run as {now} (--review-strictness)."))?;
        }
        match &self.difference {
            Some(FirstDifference::Message { event, recorded, now }) => {
                print(format!(
                    "  First at event {event}, where the model would get a different message:"
                ))?;
                for (heading, message) in [("recorded", recorded), ("now", now)] {
                    print_quoted(
                        heading,
                        &message.as_ref().map_or("Nothing.".into(), blobs::message),
                    )?;
                }
            }
            Some(FirstDifference::Files { event, files }) => {
                print(format!("  First at event {event}, whose commit differs in:"))?;
                print_quoted("files", &files.join("\n"))?;
            }
            None => {}
        }
        for JudgedAction { event, action, warnings, was_blocked } in &self.blocked {
            let verdict = if *was_blocked { "Blocked, as it was" } else { "Would now be blocked" };
            let why = one_line(&warnings.join(" "), 2 * MAX_ACTION_CHARS);
            print(format!("  {verdict}, at event {event}: {action} ({why})"))?;
        }
        for JudgedAction { event, action, .. } in self.for_the_model.iter().filter(|_| is_other) {
            print(format!(
                "  With --action-review, a model would judge, at event {event}: {action}"
            ))?;
        }
        Ok(())
    }
}

fn turns(events: &[i64]) -> String {
    let place = match events {
        [first, .., last] => format!("events {first} to {last}"),
        _ => format!("event {}", events.first().unwrap_or(&0)),
    };
    format!("{} at {place}", plural(events.len(), "turn"))
}

impl RerunReport {
    fn print(&self) -> Result<()> {
        self.conversations.iter().try_for_each(ConversationReport::print)?;
        for SkippedTurns { events, reason } in &self.skipped {
            print(format!("Skipped {}: {reason}.", turns(events)))?;
        }
        if self.conversations.is_empty() {
            print("There is no turn of the built-in agent to run again.")?;
        }
        Ok(())
    }
}

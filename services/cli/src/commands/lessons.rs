//! `lessons`: the lessons that a repository keeps from blocked actions.

use hedgerow_domain::{Command, RepoCommand};
use serde_json::json;

use crate::args::LessonsSubcommand;
use crate::context::CliContext;
use crate::error::{CommandError, Result};
use crate::output::{confirm, print, print_json};

pub async fn lessons(app: &CliContext, command: LessonsSubcommand) -> Result<()> {
    let (LessonsSubcommand::List { repo } | LessonsSubcommand::Forget { repo, .. }) = &command;
    let repo = app.store().repo(&app.known_repo(repo).await?).await?;
    match command {
        LessonsSubcommand::List { .. } if app.json => print_json(&repo.lessons),
        LessonsSubcommand::List { .. } if repo.lessons.is_empty() => print(
            "No lessons yet. One is kept when a task finds a way round a blocked action, and is merged.",
        ),
        LessonsSubcommand::List { .. } => repo
            .lessons
            .iter()
            .try_for_each(|lesson| print(format!("{:>3}  {}", lesson.number, lesson.text))),
        LessonsSubcommand::Forget { number, .. } => {
            if repo.lessons.iter().all(|lesson| lesson.number != number) {
                return Err(CommandError::failure(format!("{} has no lesson {number}", repo.id))
                    .hint("`hedgerow lessons list` shows their numbers."));
            }
            app.decide(Command::Repo(repo.id, RepoCommand::RemoveLesson(number))).await?;
            confirm(app, &json!({ "forgotten": number }), format!("Forgot lesson {number}."))
        }
    }
}

//! `lessons`: what a repository has learnt from blocked actions.

use anyhow::{Result, bail};
use hedgerow_domain::{Command, RepoCommand};
use serde_json::json;

use crate::app::App;
use crate::args::LessonsCommand;
use crate::show::{confirm, print, print_json};

pub async fn lessons(app: &App, command: LessonsCommand) -> Result<()> {
    let (LessonsCommand::List { repo } | LessonsCommand::Forget { repo, .. }) = &command;
    let repo = app.store().repo(&app.known_repo(repo).await?).await?;
    match command {
        LessonsCommand::List { .. } if app.json => print_json(&repo.lessons),
        LessonsCommand::List { .. } if repo.lessons.is_empty() => print(
            "No lessons yet. One is kept when a task finds a way round a blocked action, and is merged.",
        ),
        LessonsCommand::List { .. } => repo
            .lessons
            .iter()
            .try_for_each(|lesson| print(format!("{:>3}  {}", lesson.number, lesson.text))),
        LessonsCommand::Forget { number, .. } => {
            if repo.lessons.iter().all(|lesson| lesson.number != number) {
                bail!("{} has no lesson {number}; `hedgerow lessons list` shows them", repo.id);
            }
            app.decide(Command::Repo(repo.id, RepoCommand::Forget(number))).await?;
            confirm(app, &json!({ "forgotten": number }), format!("Forgot lesson {number}."))
        }
    }
}

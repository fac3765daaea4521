//! `task add` and `task priority`.

use std::io::{self, Read};

use anyhow::Context;
use hedgerow_domain::Priority;
use hedgerow_formats::MAX_TASK_FILE_BYTES;

use super::control::{report, report_restart};
use crate::context::{CliContext, user_name};
use crate::decisions::DecisionRecorder;
use crate::error::Result;

pub async fn add(app: &CliContext, repo: &str, text: String) -> Result<()> {
    let repo = app.repo_at(repo).await?;
    let text = if text == "-" { read_input()? } else { text.into_bytes() };
    let (task, message) = DecisionRecorder { app, by: &user_name() }.file(&repo, &text).await?;
    report_restart(app, &task, message).await
}

/// Reads one byte over the limit, which is enough for the text to be refused.
fn read_input() -> Result<Vec<u8>> {
    let (mut input, mut text) = (io::stdin().take(MAX_TASK_FILE_BYTES as u64 + 1), Vec::new());
    input.read_to_end(&mut text).context("cannot read standard input")?;
    Ok(text)
}

pub async fn prioritise(app: &CliContext, text: &str, priority: Priority) -> Result<()> {
    let task = app.task(text).await?;
    let message = DecisionRecorder { app, by: &user_name() }.prioritise(&task, priority).await?;
    report(app, &task, message).await
}

//! `dead-letters`: the messages that the broker has set aside.

use hedgerow_domain::{Role, plural};
use hedgerow_formats::one_line;
use serde_json::json;

use crate::args::DeadLettersSubcommand;
use crate::context::CliContext;
use crate::error::Result;
use crate::logging::redact;
use crate::output::{confirm, print, print_json};

pub async fn dead_letters(app: &CliContext, command: DeadLettersSubcommand) -> Result<()> {
    let (bus, mut count) = (app.log.bus(), 0);
    let roles = |only: Option<Role>| only.map_or(Role::ALL.to_vec(), |role| vec![role]);
    match command {
        DeadLettersSubcommand::List => list(app).await,
        DeadLettersSubcommand::Resend { role } => {
            for role in roles(role) {
                count += bus.resend_dead_letters(role).await?;
            }
            let words = format!("Sent {} again.", plural(count, "dead letter"));
            confirm(app, &json!({ "resent": count }), words)
        }
        DeadLettersSubcommand::Drop { role } => {
            for role in roles(role) {
                count += bus.drop_dead_letters(role).await?;
            }
            let words = format!("Dropped {}.", plural(count, "dead letter"));
            confirm(app, &json!({ "dropped": count }), words)
        }
    }
}

async fn list(app: &CliContext) -> Result<()> {
    let mut letters = app.log.bus().dead_letters().await?;
    letters.iter_mut().for_each(|letter| letter.body = redact(&letter.body));
    if app.json {
        return print_json(&letters);
    }
    if letters.is_empty() {
        return print("No dead letters.");
    }
    letters.iter().try_for_each(|letter| {
        let (reason, body) = (one_line(&letter.reason, 20), one_line(&letter.body, 100));
        print(format!("{:8}  {reason:14}  {body}", letter.role))
    })
}

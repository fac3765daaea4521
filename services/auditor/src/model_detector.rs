//! The `model` detector: a model reads the worst-ranked code, and proposes work that no linter
//! would find.

use std::collections::HashSet;

use hedgerow_agent::{Agent, Tools};
use hedgerow_context::{RepoContext, Result};
use hedgerow_detectors::builtin::MAX_FILE_BYTES;
use hedgerow_detectors::{Finding, ModelFindings, ModelProposal};
use hedgerow_formats::{extract_json, one_line};
use hedgerow_git::GitError;
use hedgerow_runtime::JobExit;
use hedgerow_session::run_auditor_agent;
use hedgerow_settings::ModelRole;
use serde::Deserialize;
use serde_json::Value;

const SYSTEM: &str = include_str!("../prompts/system.md");
const MAX_PLACES: usize = 8;
const MAX_TASKS: usize = 5;
const MAX_CRITERIA: usize = 6;
const MAX_QUOTE_BYTES: usize = 4000;
/// Each kind of finding, with its weight. An unknown kind counts as the last one.
const KINDS: [(&str, u32); 2] = [("error-handling", 25), ("clarity", 10)];

#[derive(Deserialize)]
struct ProposedTask {
    title: String,
    #[serde(default)]
    kind: String,
    path: String,
    #[serde(default)]
    quote: String,
    reason: String,
    #[serde(default)]
    criteria: Vec<String>,
}

/// `places` are sorted worst first. A proposed task must quote one of the files in `sources`.
pub(crate) async fn find(
    context: &RepoContext,
    places: &[&Finding],
    sources: &[String],
) -> Result<Vec<Finding>> {
    let Some(model) = context.model(ModelRole::Auditor)? else { return Ok(Vec::new()) };
    let slot = context.read_only_slot(&context.refs.tip).await?;
    let system = SYSTEM.replace("{most}", &MAX_TASKS.to_string()) + &context.guidance().await?;
    let mut agent = Agent::new(model, system, Tools::read_only(slot.workspace.dir()));
    let list = places.iter().take(MAX_PLACES).map(|Finding { path, line, message, .. }| {
        format!("\n- {}", one_line(&format!("{path}:{line}: {message}"), 400))
    });
    agent.push_user(format!(
        "These places are the most tangled and the most often changed:\n{}",
        list.collect::<String>()
    ));
    let reply = run_auditor_agent(context, &mut agent).await?;
    let proposed = match reply.cut_off {
        true => Err("it was cut off".to_owned()),
        false => parse(&reply.text),
    };
    let proposed =
        proposed.map_err(|why| JobExit::crash(format!("its reply cannot be read: {why}")))?;

    let (mut findings, mut seen) = (Vec::new(), HashSet::new());
    // A guess at a bug is for the `bugs` source, which has to prove it.
    for task in proposed.into_iter().filter(|task| task.kind != "bug").take(MAX_TASKS) {
        let title = one_line(&task.title, 100);
        match verify(context, task, sources).await? {
            Some(finding) if seen.insert(finding.fingerprint.clone()) => findings.push(finding),
            Some(_) => {}
            None => tracing::info!(
                "dropped a proposed task that has no criteria or quotes no real code: {title}"
            ),
        }
    }
    Ok(findings)
}

/// The model's earlier findings whose quoted code is still on the default branch.
pub(crate) async fn still_cited(
    context: &RepoContext,
    earlier: &[&Finding],
) -> Result<Vec<Finding>> {
    let mut present = Vec::new();
    for finding in earlier {
        present.extend(
            match context.mirror.read_file(&context.refs.tip, &finding.path, MAX_FILE_BYTES).await {
                Err(GitError::TooLarge { .. }) => Some((*finding).clone()),
                source => source?.and_then(|source| ModelFindings::relocate(finding, &source)),
            },
        );
    }
    Ok(present)
}

fn parse(reply: &str) -> std::result::Result<Vec<ProposedTask>, String> {
    let tasks = match extract_json(reply).ok_or("there is no whole JSON value in it")? {
        Value::Object(mut fields) => fields.remove("tasks").ok_or("it has no \"tasks\"")?,
        list => list,
    };
    serde_json::from_value(tasks).map_err(|error| error.to_string())
}

async fn verify(
    context: &RepoContext,
    task: ProposedTask,
    sources: &[String],
) -> Result<Option<Finding>> {
    let ProposedTask { title, kind, path, quote, reason, criteria } = task;
    let (path, title) = (path.trim_start_matches("./"), one_line(&title, 100));
    let criteria = criteria.iter().map(|line| one_line(line, 400)).filter(|line| !line.is_empty());
    let criteria: Vec<_> = criteria.take(MAX_CRITERIA).collect();
    // A quote that contains a secret would be stored redacted, and would never match the file
    // again.
    let can_be_kept =
        quote.len() <= MAX_QUOTE_BYTES && context.store.redactor().redact(&quote) == quote;
    if title.is_empty()
        || criteria.is_empty()
        || !can_be_kept
        || !sources.iter().any(|it| it == path)
    {
        return Ok(None);
    }
    let source = context.mirror.read_file(&context.refs.tip, path, MAX_FILE_BYTES).await?;
    let [.., other] = KINDS;
    let (rule, weight) = KINDS.into_iter().find(|(name, _)| *name == kind).unwrap_or(other);
    let (reason, advice) = (one_line(&reason, 1500), ModelProposal { title, quote, criteria });
    let finding = ModelFindings::finding(rule, (path, &source.unwrap_or_default()), reason, advice);
    Ok(finding.map(|finding| Finding { weight, ..finding }))
}

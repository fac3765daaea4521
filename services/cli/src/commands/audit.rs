//! `audit`: the tasks that an audit would propose.

use std::process::ExitCode;

use console::style;
use hedgerow_auditor::{AuditPlan, MutedRule, TaskCandidate, distinct_findings, plan_audit};
use hedgerow_domain::{AuditOutcome, AuditSearch, RepoId, plural};
use hedgerow_formats::one_line;
use hedgerow_views::next_steps;
use hedgerow_views::repos::search_summary;
use serde_json::json;

use crate::context::CliContext;
use crate::error::Result;
use crate::logging::notify;
use crate::output::{print, print_json};

const MAX_SKIPPED_FILES_SHOWN: usize = 5;
const MAX_FINDINGS_SHOWN: usize = 10;
const MAX_LEFT_SHOWN: usize = 6;

pub async fn audit(app: &CliContext, repo: &RepoId, explain: bool) -> Result<ExitCode> {
    let context = app.worker_context.open(repo, app.store()).await?;
    let plan = plan_audit(&context, repo, &|activity| notify(format!("{activity}…"))).await?;
    if app.json {
        let each = plan.candidates.iter().map(|TaskCandidate { name, title, detector, files, findings, .. }| {
            json!({ "name": name, "title": title, "detector": detector, "files": files, "findings": findings })
        });
        let (tasks, AuditOutcome { searches, failures, .. }) =
            (Vec::from_iter(each), &plan.outcome);
        print_json(&match explain {
            true => json!({ "tasks": tasks, "searches": searches, "failures": failures }),
            false => json!(tasks),
        })?;
    } else {
        for task in &plan.candidates {
            print(format!("{}  {}", style(&task.name).bold(), one_line(&task.title, 200)))?;
            let findings = distinct_findings(&task.findings);
            for (places, finding) in findings.iter().take(MAX_FINDINGS_SHOWN) {
                let line = format!("{places}  {}  {}", finding.rule, finding.message);
                print(format!("  {}", one_line(&line, 300)))?;
            }
            if findings.len() > MAX_FINDINGS_SHOWN {
                print("  and more, which --json lists")?;
            }
            print("")?;
        }
        let (findings, tasks) =
            (plural(plan.outcome.findings, "finding"), plural(plan.candidates.len(), "task"));
        print(format!(
            "{findings} on {}; {tasks} would be proposed.",
            context.refs.default_branch
        ))?;
    }
    if !(app.json && explain) {
        plan.outcome
            .searches
            .iter()
            .flat_map(|search| search_lines(search, explain))
            .for_each(notify);
    }
    notes(&plan).iter().for_each(|note| notify(one_line(note, 200)));
    next_steps::audit_notes(&plan.outcome).iter().for_each(notify);
    Ok(if plan.outcome.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn search_lines(search: &AuditSearch, explain: bool) -> Vec<String> {
    let most = if explain { usize::MAX } else { MAX_LEFT_SHOWN };
    let left = search.left.iter().take(most).map(|it| format!("  Left {}: {}.", it.what, it.why));
    let more = (search.left.len() > most).then(|| "  It left more, which --explain lists.".into());
    let private = search.vulnerabilities.iter().map(|it| format!("  Possible vulnerability: {it}"));
    [search_summary(search)].into_iter().chain(private).chain(left).chain(more).collect()
}

fn notes(plan: &AuditPlan) -> Vec<String> {
    let AuditPlan { skipped, muted, .. } = plan;
    let mut notes = Vec::new();
    if !skipped.is_empty() {
        let among = if skipped.len() > MAX_SKIPPED_FILES_SHOWN { ", among them" } else { "" };
        notes.push(format!("Skipped {}{among}:", plural(skipped.len(), "file")));
        let named = skipped.iter().take(MAX_SKIPPED_FILES_SHOWN);
        notes.extend(named.map(|(path, why)| format!("- {path}: {why}")));
    }
    notes.extend(muted.iter().map(|muted @ MutedRule { detector, rule, .. }| {
        format!("{detector}'s {rule} is muted: {}.", muted.reason())
    }));
    notes
}

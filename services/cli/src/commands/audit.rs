//! `audit`: the tasks that an audit would propose.

use std::process::ExitCode;

use anyhow::Result;
use console::style;
use hedgerow_auditor::{AuditPlan, MutedRule, TaskCandidate, distinct_findings, plan_audit};
use hedgerow_domain::{RepoId, plural};
use hedgerow_formats::one_line;
use serde_json::json;

use crate::app::CliContext;
use crate::logging::tell;
use crate::show::{advice, print, print_json};

const MOST_SKIPS_NAMED: usize = 5;
const MOST_FINDINGS_SHOWN: usize = 10;

pub async fn audit(app: &CliContext, repo: &RepoId) -> Result<ExitCode> {
    let context = app.worker_context.open(repo, app.store()).await?;
    let survey = plan_audit(&context, repo, &|activity| tell(format!("{activity}…"))).await?;
    if app.json {
        let each = survey.candidates.iter().map(|TaskCandidate { name, title, detector, files, findings, .. }| {
            json!({ "name": name, "title": title, "detector": detector, "files": files, "findings": findings })
        });
        print_json(&each.collect::<Vec<_>>())?;
    } else {
        for task in &survey.candidates {
            print(format!("{}  {}", style(&task.name).bold(), one_line(&task.title, 200)))?;
            let findings = distinct_findings(&task.findings);
            for (places, finding) in findings.iter().take(MOST_FINDINGS_SHOWN) {
                let line = format!("{places}  {}  {}", finding.rule, finding.message);
                print(format!("  {}", one_line(&line, 300)))?;
            }
            if findings.len() > MOST_FINDINGS_SHOWN {
                print("  and more, which --json lists")?;
            }
            print("")?;
        }
        let (findings, tasks) =
            (plural(survey.outcome.findings, "finding"), plural(survey.candidates.len(), "task"));
        print(format!(
            "{findings} on {}; {tasks} would be proposed.",
            context.refs.default_branch
        ))?;
    }
    notes(&survey).iter().for_each(|note| tell(one_line(note, 200)));
    advice::on_audit(&survey.outcome).iter().for_each(tell);
    Ok(if survey.outcome.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn notes(survey: &AuditPlan) -> Vec<String> {
    let AuditPlan {
        skipped,
        muted: quiet,
        not_worth_a_task: left_alone,
        already_proposed,
        over_limit: held_back,
        ..
    } = survey;
    let mut notes = Vec::new();
    if *already_proposed > 0 {
        notes.push(format!("Proposed before: {}.", plural(*already_proposed, "finding")));
    }
    if *held_back > 0 {
        notes.push(format!("Held back by audit.max_tasks: {}.", plural(*held_back, "task")));
    }
    if *left_alone > 0 {
        let findings = plural(*left_alone, "finding");
        notes.push(format!(
            "Left alone, as deliberate, settled or under audit.min_score: {findings}."
        ));
    }
    if !skipped.is_empty() {
        let among = if skipped.len() > MOST_SKIPS_NAMED { ", among them" } else { "" };
        notes.push(format!("Skipped {}{among}:", plural(skipped.len(), "file")));
        let named = skipped.iter().take(MOST_SKIPS_NAMED);
        notes.extend(named.map(|(path, why)| format!("- {path}: {why}")));
    }
    notes.extend(quiet.iter().map(|MutedRule { detector, rule, turned_down, .. }| {
        format!("{detector}'s {rule} is quiet: it was turned down {turned_down} times in a row.")
    }));
    notes
}

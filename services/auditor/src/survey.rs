//! Runs the detectors on the default branch, and chooses the tasks to propose. It records nothing.

use std::collections::HashSet;
use std::path::Path;

use hedgerow_domain::{Outcome, RepoId, Task};
use hedgerow_formats::{BACKLOG_DIR, DONE_DIR, task_name};
use hedgerow_settings::Role;
use hedgerow_site::{Result, Site, sha_of};
use hedgerow_toolchain::{Finding, detector, detectors_for};

use crate::grouping::{Group, group};
use crate::names::Roster;
use crate::task_text;

pub struct Survey {
    pub outcome: Outcome,
    pub candidates: Vec<Candidate>,
}

pub struct Candidate {
    pub name: String,
    pub title: String,
    pub detector: String,
    pub files: Vec<String>,
    pub findings: Vec<Finding>,
    /// The task file.
    pub text: String,
}

pub async fn survey(site: &Site, repo: &RepoId, note: &(dyn Fn(String) + Sync)) -> Result<Survey> {
    let (mut findings, failures) = detect(site, note).await?;
    let mut roster = Roster::read(&site.store, repo).await?;
    let total = count(findings.len());

    let remembered =
        roster.tasks.iter().filter(|task| task.status() != hedgerow_domain::Status::Stale);
    let known: HashSet<_> =
        remembered.filter_map(Task::findings).flat_map(|found| &found.fingerprints).collect();
    findings.retain(|finding| !known.contains(&finding.fingerprint));
    let proposable = findings.len();
    if site.settings.models.for_role(Role::Gardener).is_none() {
        findings.retain(|finding| finding.fixable);
    }
    let need_model = count(proposable - findings.len());

    // Tasks that have yet to start count against the limit, or each audit would add to the pile.
    let unstarted =
        roster.tasks.iter().filter(|task| task.findings().is_some() && task.head.is_none());
    let unstarted = unstarted.filter(|task| !task.is_over() && task.escalation.is_none()).count();
    let room = (site.settings.audit.max_tasks as usize).saturating_sub(unstarted);

    for folder in [BACKLOG_DIR, DONE_DIR] {
        for file in site.mirror.list_files(&site.refs.tip, folder).await? {
            roster.reserve(&task_name(&file.path.to_string_lossy()));
        }
    }
    let candidate = |group: Group| {
        let (title, files) = (task_text::title(&group), group.files());
        let name = roster.take_name(&task_text::name(&group));
        let text = task_text::text(&group, &title);
        Candidate {
            name,
            title,
            detector: group.detector().to_owned(),
            files,
            findings: group.findings,
            text,
        }
    };
    let candidates = group(findings).into_iter().take(room).map(candidate).collect();
    let outcome = Outcome { commit: sha_of(&site.refs.tip), findings: total, need_model, failures };
    Ok(Survey { outcome, candidates })
}

fn count(items: usize) -> u32 {
    u32::try_from(items).unwrap_or(u32::MAX)
}

/// The findings, and why each detector that failed did so.
async fn detect(
    site: &Site,
    note: &(dyn Fn(String) + Sync),
) -> Result<(Vec<Finding>, Vec<String>)> {
    let (mut findings, mut failures) = (Vec::new(), Vec::new());
    let named = site.settings.audit.detectors.as_ref();
    if named.is_some_and(Vec::is_empty) {
        return Ok((findings, failures));
    }
    let bench = site.bench(&site.refs.tip).await?;
    let names = match named {
        Some(named) => named.iter().map(|detector| detector.as_str()).collect(),
        None => detectors_for(bench.project.dir()),
    };
    if !names.is_empty() {
        note("installing dependencies".to_owned());
        // If a detector needs what setup failed to install, it says so itself.
        if let Some(failure) = bench.set_up().await? {
            tracing::warn!("{failure}");
        }
    }
    for detector in names.into_iter().filter_map(detector) {
        note(format!("running {}", detector.name()));
        match detector.find(&bench.project).await {
            Ok(found) => findings.extend(found),
            Err(error) => failures.push(hedgerow_formats::shorten(&error.to_string(), 2000)),
        }
    }
    findings.retain(|finding| !site.settings.is_protected(Path::new(&finding.path)));
    Ok((findings, failures))
}

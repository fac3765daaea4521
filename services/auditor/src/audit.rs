//! Files what a survey found as tasks, and ends those whose findings are gone.

use hedgerow_domain::{
    AuditReport, Brief, Command, Findings, Identity, Origin, RepoId, TaskCommand, TaskId,
};
use hedgerow_forge::Fate;
use hedgerow_formats::{BACKLOG_DIR, TaskFile};
use hedgerow_runtime::{Assignment, Stop};
use hedgerow_settings::Approval;
use hedgerow_site::{Progress, Purpose, Result, Site, Snag, commit_of};

use crate::backlog::brief_of;
use crate::survey::{Candidate, Survey, survey};

pub(crate) async fn audit(job: &Assignment, site: &Site) -> Result<()> {
    tracing::info!("auditing {}", site.refs.default_branch);
    // The audit's tasks will need it, and a maintainer wants to know what fails already.
    if site.settings.audit.detectors.as_ref().is_none_or(|named| !named.is_empty()) {
        match site.checker(&site.refs.tip, Purpose::Audit, Progress::Job(job)).await {
            Err(Snag(Stop::Finished)) => return Err(Stop::Finished.into()),
            Err(snag) => tracing::warn!("the default branch was not checked. {snag}"),
            Ok(_) => {}
        }
    }
    let Survey { outcome, candidates, stale, .. } =
        survey(site, job.repo(), &|activity| job.note(activity)).await?;
    for failure in &outcome.failures {
        job.require_disk(failure)?;
        tracing::warn!("{}", site.store.redactor().redact(failure));
    }
    for (id, detector) in stale {
        if !may_still_stand(site, &id).await? {
            let reason = site.why_obsolete(&detector);
            job.tell(Command::task(&id, TaskCommand::Supersede { reason })).await?;
        }
    }
    let needs_approval = site.settings.audit.approval == Approval::PullRequest;
    let mut tasks = Vec::new();
    for candidate in candidates {
        tasks.push(task_of(job.repo(), site, candidate, needs_approval).await?);
    }
    let proposal_branch = match needs_approval {
        true => Some(format!("auditor/{}", site.store.now().await?.strftime("%Y-%m-%d-%H%M%S"))),
        false => None,
    };
    Ok(job.report_audit(AuditReport::Finished { outcome, tasks, proposal_branch }).await?)
}

/// A task's own merge also takes its findings away, and may not have been seen yet. So does a
/// rewind, which may be undone.
async fn may_still_stand(site: &Site, id: &TaskId) -> Result<bool> {
    let task = site.store.task(id).await?;
    let Some(head) = &task.head else { return Ok(false) };
    let (commit, number) = (commit_of(&head.commit)?, task.pull.as_ref().map(|pull| pull.number));
    // A forge knows a merge from someone else's commit that makes the same change.
    Ok(!site.mirror.has(&commit).await?
        || site.has_dropped_base_of(head).await?
        || site.mirror.is_ancestor(&commit, &site.refs.tip).await?
        || site.fate_of(&task.branch(), number, head).await? == Fate::Merged)
}

pub(crate) async fn task_of(
    repo: &RepoId,
    site: &Site,
    candidate: Candidate,
    needs_approval: bool,
) -> Result<(Identity, Brief)> {
    let Candidate { name, detector, files, findings, text, .. } = candidate;
    let path = if needs_approval { format!("{BACKLOG_DIR}/{name}.md") } else { String::new() };
    // Read like any other, so that it is the same task when it turns up in the backlog.
    let file = TaskFile::parse(&path, text.as_bytes()).map_err(Stop::crash)?;
    site.store.put_blob(&file.text).await?;
    let origin = Origin::Audit(Findings {
        detector,
        fingerprints: findings.iter().map(|finding| finding.fingerprint.clone()).collect(),
        details: site.store.put_json(&findings).await?,
        fixable: findings.iter().all(|finding| finding.fixable),
        needs_approval,
    });
    Ok((
        Identity { repo: repo.clone(), name, path, origin },
        Brief { files, ..brief_of(&site.store, &file) },
    ))
}

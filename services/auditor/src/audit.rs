//! Files what a survey found as tasks.

use hedgerow_domain::{AuditReport, Brief, Findings, Identity, Origin};
use hedgerow_formats::{BACKLOG_DIR, TaskFile};
use hedgerow_runtime::{Assignment, Stop};
use hedgerow_settings::Approval;
use hedgerow_site::{Result, Site};

use crate::backlog::brief_of;
use crate::survey::{Candidate, Survey, survey};

pub(crate) async fn audit(job: &Assignment, site: &Site) -> Result<()> {
    let Survey { outcome, candidates } =
        survey(site, job.repo(), &|activity| job.note(activity)).await?;
    for failure in &outcome.failures {
        tracing::warn!("{}", site.store.redactor().redact(failure));
    }
    let needs_approval = site.settings.audit.approval == Approval::PullRequest;
    let mut tasks = Vec::new();
    for candidate in candidates {
        tasks.push(task_of(job, site, candidate, needs_approval).await?);
    }
    let proposal_branch = match needs_approval {
        true => Some(format!("auditor/{}", site.store.now().await?.strftime("%Y-%m-%d-%H%M%S"))),
        false => None,
    };
    Ok(job.report_audit(AuditReport::Finished { outcome, tasks, proposal_branch }).await?)
}

async fn task_of(
    job: &Assignment,
    site: &Site,
    candidate: Candidate,
    needs_approval: bool,
) -> Result<(Identity, Brief)> {
    let Candidate { name, detector, files, findings, text, .. } = candidate;
    let path = format!("{BACKLOG_DIR}/{name}.md");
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
        Identity { repo: job.repo().clone(), name, path, origin },
        Brief { files, ..brief_of(&site.store, &file) },
    ))
}

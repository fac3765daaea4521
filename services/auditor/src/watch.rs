//! Tells each open task what people and CI have done to its pull request.

use hedgerow_domain::{Command, Rework, ReworkSource, Sighting, Status, Task, TaskCommand, Wish};
use hedgerow_forge::{Ask, Request};
use hedgerow_formats::{one_line, shorten};
use hedgerow_runtime::Assignment;
use hedgerow_site::{Result, Site, commit_of};

use crate::mishaps::Mishaps;

const MAX_SUMMARY_CHARS: usize = 200;
const MAX_CHECK_CHARS: usize = 12_000;

pub(crate) async fn pull_requests(
    job: &Assignment,
    site: &Site,
    tasks: &[Task],
    mishaps: &mut Mishaps,
) -> Result<()> {
    for task in tasks.iter().filter(|task| task.is_open()) {
        mishaps.note(task.name(), look(job, site, task).await)?;
    }
    Ok(())
}

pub(crate) async fn tell(job: &Assignment, task: &Task, sighting: Sighting) -> Result<()> {
    let saw = TaskCommand::Saw { head: task.commit().cloned(), sighting };
    if task.would_change(&saw) {
        job.tell(Command::task(&task.id, saw)).await?;
    }
    Ok(())
}

async fn look(job: &Assignment, site: &Site, task: &Task) -> Result<()> {
    if let Some(sighting) = site.sighting(task).await? {
        return tell(job, task, sighting).await;
    }
    let Some(pull) = &task.pull else { return Ok(()) };
    for request in site.forge.requests(pull.number).await? {
        if !task.heard.contains(&request.id) {
            tell(job, task, asked(site, request).await?).await?;
        }
    }
    if task.status() == Status::Ready {
        let trouble = match conflict(site, task).await? {
            Some(conflict) => Some(conflict),
            None => failing_ci(site, task).await?,
        };
        if let Some(rework) = trouble {
            tell(job, task, Sighting::Broken(rework)).await?;
        }
    }
    Ok(())
}

async fn rework(site: &Site, source: ReworkSource, summary: &str, text: &str) -> Result<Rework> {
    let text = site.store.put_blob(text).await?;
    Ok(Rework { source, summary: one_line(summary, MAX_SUMMARY_CHARS), text })
}

async fn asked(site: &Site, Request { id, author, ask }: Request) -> Result<Sighting> {
    let wish = match ask {
        Ask::Retry => Wish::Retry { limits: site.limits() },
        Ask::Cancel => Wish::Cancel,
        Ask::Revise(text) => {
            let text = Some(text.trim()).filter(|text| !text.is_empty());
            let text = text.unwrap_or("No details were given. Check the change against the task.");
            let summary = format!("{author} asked for changes: {text}");
            Wish::Revise(
                rework(site, ReworkSource::Person { name: author.clone() }, &summary, text).await?,
            )
        }
    };
    Ok(Sighting::Asked { id, by: author, wish })
}

async fn conflict(site: &Site, task: &Task) -> Result<Option<Rework>> {
    let may_conflict = |head: &&hedgerow_domain::Head| head.base.as_str() != site.refs.tip.as_str();
    let Some(head) = task.head.as_ref().filter(may_conflict) else { return Ok(None) };
    let paths = site.mirror.conflicts(&site.content_of(head).await?, &site.refs.tip).await?;
    if paths.is_empty() {
        return Ok(None);
    }
    let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let text = format!("It conflicts with {} in {}.", site.refs.default_branch, paths.join(", "));
    rework(site, ReworkSource::Conflict, &text, &text).await.map(Some)
}

async fn failing_ci(site: &Site, task: &Task) -> Result<Option<Rework>> {
    let Some(head) = task.head.as_ref().filter(|_| task.limits.ci_repairs > 0) else {
        return Ok(None);
    };
    let mut failed = site.forge.failed_checks(&commit_of(&head.commit)?).await?;
    let ignored = &site.settings.pull_request.ignore_ci;
    failed.retain(|check| !ignored.iter().any(|name| name.eq_ignore_ascii_case(&check.name)));
    // CI may test the branch as it is, or merged with the newest base.
    for base in [commit_of(&head.base)?, site.refs.tip.clone()] {
        if !failed.is_empty() {
            let there_too = site.forge.failed_checks(&base).await?;
            failed.retain(|check| there_too.iter().all(|other| other.name != check.name));
        }
    }
    if failed.is_empty() {
        return Ok(None);
    }
    let names: Vec<_> = failed.iter().map(|check| check.name.as_str()).collect();
    let summary = format!("CI failed on {}: {}.", head.commit.short(), names.join(", "));
    let details = failed.iter().map(|check| {
        format!("### {}\n\n{}\n\n", check.name, shorten(&check.text, MAX_CHECK_CHARS))
    });
    rework(site, ReworkSource::Ci, &summary, &details.collect::<String>()).await.map(Some)
}

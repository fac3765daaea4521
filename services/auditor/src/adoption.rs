//! Takes into the loop a draft that someone with write access opened from a `gardener/` branch.

use hedgerow_domain::{BRANCH_PREFIX, Command, Identity, Origin, Sighting, TaskCommand, TaskId};
use hedgerow_forge::{Comment, OpenPull, Wanted};
use hedgerow_formats::{BACKLOG_DIR, TaskFile, code_span, inert_line, task_path_in};
use hedgerow_git::Commit;
use hedgerow_runtime::Assignment;
use hedgerow_site::{Result, SIGN_OFF, Site};

use crate::backlog::{brief_of, read_one};
use crate::mishaps::Mishaps;
use crate::names::Roster;
use crate::watch::tell;

pub(crate) async fn adopt(
    job: &Assignment,
    site: &Site,
    roster: &mut Roster,
    mishaps: &mut Mishaps,
) -> Result<()> {
    for pull in site.forge.open_pulls(BRANCH_PREFIX).await? {
        mishaps.note(&pull.branch, consider(job, site, roster, &pull).await)?;
    }
    Ok(())
}

async fn consider(
    job: &Assignment,
    site: &Site,
    roster: &mut Roster,
    pull: &OpenPull,
) -> Result<()> {
    let name = pull.branch.strip_prefix(BRANCH_PREFIX).unwrap_or_default();
    match roster.tasks.iter().find(|task| task.name() == name) {
        // Someone may have cancelled the task so as to do it themselves, on that very branch.
        Some(task) if pull.body.contains(SIGN_OFF) => {
            return tell(job, task, Sighting::LeftOpen).await;
        }
        Some(_) => return Ok(()),
        // An earlier log's audit opened it, so it names no file. The next audit takes it up again.
        None if pull.body.contains(SIGN_OFF) && has_task_line(pull, name) => return Ok(()),
        None => {}
    }
    let is_for_us = pull.draft && pull.author_can_write && pull.base == site.refs.default_branch;
    let head = site.refs.branches.get(&pull.branch);
    let Some(head) = head.filter(|_| is_for_us && !roster.parked.contains(name)) else {
        return Ok(());
    };
    let (path, file, brings_file) = match task_of(site, roster, pull, head).await? {
        Ok(named) => named,
        Err(cause) => return refuse(site, pull, &cause).await,
    };
    site.store.put_blob(&file.text).await?;
    let reason = format!("Pull request {} by {} does this task.", pull.number, pull.author);
    let rivals = roster.tasks.iter().filter(|task| task.identity.path == path);
    let mut commands: Vec<_> = rivals
        .map(|task| Command::task(&task.id, TaskCommand::Supersede { reason: reason.clone() }))
        .collect();

    let id = TaskId::of(job.repo(), name);
    let origin = Origin::Adopted { by: pull.author.clone(), brings_file };
    let identity = Identity { repo: job.repo().clone(), name: name.to_owned(), path, origin };
    let (brief, head) = (brief_of(&site.store, &file), site.head_of(head).await?);
    commands.push(Command::task(
        &id,
        TaskCommand::Adopt { identity, brief, head, limits: site.limits() },
    ));
    job.execute(commands).await?;
    roster.reserve(name);
    roster.tasks.push(site.store.task(&id).await?);
    Ok(())
}

fn has_task_line(pull: &OpenPull, name: &str) -> bool {
    let wanted = format!("Task: {}", code_span(name));
    pull.body.lines().any(|line| line == wanted)
}

/// The task's path and text, and whether only the branch has it.
/// The inner error says why the pull request can't be taken on.
async fn task_of(
    site: &Site,
    roster: &Roster,
    pull: &OpenPull,
    head: &Commit,
) -> Result<std::result::Result<(String, TaskFile, bool), String>> {
    let path = match task_path_in(&pull.body) {
        Ok(Some(path)) => path,
        Ok(None) => {
            return Ok(Err(format!("its description names no task file in {BACKLOG_DIR}/")));
        }
        Err(error) => return Ok(Err(error.to_string())),
    };
    if let Some(rival) =
        roster.tasks.iter().find(|task| task.identity.path == path && task.is_open())
    {
        return Ok(Err(format!("{path} is already being done on {}", rival.branch())));
    }
    // The default branch's text comes first, so that a branch cannot rewrite its requirements.
    let (file, is_brought) = match read_one(site, &site.refs.tip, &path).await? {
        Ok(file) => (Ok(file), false),
        Err(_) => (read_one(site, head, &path).await?, true),
    };
    Ok(file
        .map(|file| (path.clone(), file, is_brought))
        .map_err(|cause| format!("{path}: {cause}")))
}

async fn refuse(site: &Site, pull: &OpenPull, cause: &str) -> Result<()> {
    let key = format!("refusal-{}", &site.store.blob_id(cause).as_str()[..12]);
    let body = format!("hedgerow cannot review this pull request: {}.", inert_line(cause));
    let wanted = Wanted {
        branch: pull.branch.clone(),
        base: pull.base.clone(),
        number: Some(pull.number),
        draft: true,
        comments: vec![Comment { key, body, on_lines: None }],
        ..Wanted::default()
    };
    site.forge.publish(&wanted).await?;
    Ok(())
}

//! Where a job's work begins: its parents, and the tree that hedgerow itself lays out first.

use std::path::PathBuf;

use hedgerow_domain::{Note, Phase, ReworkSource, Task};
use hedgerow_formats::{MAX_BYTES, done_path};
use hedgerow_git::{Commit, Edit, Identity, Tree};
use hedgerow_runtime::Assignment;
use hedgerow_settings::Cleanup;
use hedgerow_site::{Result, Site, commit_of};

use crate::draft::Draft;

#[derive(Clone)]
pub(crate) struct Start {
    /// The default branch's head when the work began.
    pub tip: Commit,
    pub parents: Vec<Commit>,
    /// Holds the starting tree. It is never pushed.
    pub scratch: Commit,
    pub tree: Tree,
    pub conflicted: Vec<PathBuf>,
}

impl Start {
    pub(crate) fn is_merge(task: &Task) -> bool {
        Self::answers(task, &ReworkSource::Conflict)
    }

    pub(crate) fn answers(task: &Task, source: &ReworkSource) -> bool {
        task.phase == Phase::Revising
            && matches!(task.feedback(), Some(Note::Rework { rework }) if rework.source == *source)
    }

    pub(crate) async fn of(site: &Site, task: &Task, tip: &Commit) -> Result<Self> {
        let Some(head) = task.commit().map(commit_of).transpose()? else {
            return Self::afresh(site, task, tip).await;
        };
        if !Self::is_merge(task) {
            return Self::new(site, tip, vec![head.clone()], head).await;
        }
        let merge = site.mirror.merge(&head, tip).await?;
        let parents = vec![head, tip.clone()];
        let scratch =
            site.mirror.commit(&merge.tree, &parents, "Merge", &Identity::default()).await?;
        Ok(Self { conflicted: merge.conflicted, ..Self::new(site, tip, parents, scratch).await? })
    }

    /// From the default branch's own content, with whatever the branch holds so far set aside.
    pub(crate) async fn afresh(site: &Site, task: &Task, tip: &Commit) -> Result<Self> {
        let path = &task.identity.path;
        let archives = site.settings.pull_request.cleanup == Cleanup::InPr
            && task.has_file()
            && site.mirror.read_file(tip, path, MAX_BYTES).await?.is_some();
        let scratch = if archives {
            let edit = Edit::Move { from: path.into(), to: done_path(path).into() };
            site.mirror.commit_files(tip, &[edit], "Move the task", &Identity::default()).await?
        } else {
            tip.clone()
        };
        let parents = match task.commit().map(commit_of).transpose()? {
            Some(head) if site.mirror.is_ancestor(tip, &head).await? => vec![head],
            head => head.into_iter().chain([tip.clone()]).collect(),
        };
        Self::new(site, tip, parents, scratch).await
    }

    async fn new(site: &Site, tip: &Commit, parents: Vec<Commit>, scratch: Commit) -> Result<Self> {
        let tree = site.mirror.tree_of(&scratch).await?;
        Ok(Self { tip: tip.clone(), parents, scratch, tree, conflicted: Vec::new() })
    }

    pub(crate) async fn open<'a>(self, job: &'a Assignment, site: &'a Site) -> Result<Draft<'a>> {
        Draft::open(job, site, self, None).await
    }
}

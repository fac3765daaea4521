//! Lays out a recorded conversation's workspace afresh, and runs its turns there. It has no job,
//! so it can neither call a model nor write to the log, and it never pushes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use hedgerow_agent::{Caller, Exchange, Recording, Rerun, Rules, Shell, Tools};
use hedgerow_domain::{BlobId, Head, RepoId, Scene, Sha, Speaker};
use hedgerow_forge::Address;
use hedgerow_git::{Commit, Tree};
use hedgerow_runtime::Stop;
use hedgerow_toolchain::{is_build_product, is_manifest};

use super::scene::FEEDBACK_FILE;
use super::vetter;
use crate::grounds::MIRROR_FOLDER;
use crate::{Bench, Result, Site, commit_of};

/// What the gardener does to the workspace each time that the agent hands it back.
struct Tidier<'a> {
    site: &'a Site,
    bench: &'a Bench,
    set_up: Tree,
}

impl Site {
    /// `repo` is whose task it was; this site may be a clone of it. Everything that the commands
    /// write goes to `scratch`. If the conversation ended in the commit `outcome`, the files that
    /// come out otherwise are returned too.
    pub async fn rerun(
        &mut self,
        (repo, scratch): (&RepoId, &Path),
        scene: &Scene,
        exchanges: &[Exchange],
        outcome: Option<&Head>,
    ) -> Result<(Rerun, Vec<PathBuf>)> {
        let start = self.patched(&scene.base, scene.patch.as_ref()).await?;
        let (address, tip) =
            (Address::from_canonical(repo.as_str()), self.patched(&scene.tip, None).await?);
        self.settings =
            Self::settings_at(&self.grounds.operator, &address, &self.mirror, &tip).await?;
        self.settings.action_review.enabled = scene.action_review;
        let bench = self.scratch_bench(scratch, &start).await?;

        let (project, settings) = (&bench.project, self.settings.clone());
        let is_protected = Arc::new(move |path: &Path| settings.is_protected(path));
        let rules = Rules::new(project.dir(), is_protected.clone());
        let vetter = vetter(&self.settings, rules, None, String::new());
        let recording = Recording { exchanges, is_complete: outcome.is_some() };
        if scene.speaker != Speaker::Gardener {
            let tools = Tools::read_only(project.dir());
            return Ok((hedgerow_agent::rerun(recording, tools, vetter, &()).await, Vec::new()));
        }
        // As in the recorded job, the agent starts whether or not these succeed.
        for failure in [bench.set_up().await?, bench.serve().await?].into_iter().flatten() {
            tracing::warn!("`{}` failed ({})", failure.command, failure.exit);
        }
        let tidier = Tidier { site: self, bench: &bench, set_up: snapshot(&bench).await? };
        let timeout = self.settings.limits.command_timeout;
        let shell = Shell { runner: project.runner().clone(), env: project.env(), timeout };
        let tools = Tools::full(project.dir(), shell, is_protected);
        let rerun = hedgerow_agent::rerun(recording, tools, vetter, &tidier).await;
        let files = match outcome.filter(|_| rerun.difference.is_none()) {
            Some(head) => tidier.unlike(&start, head).await?,
            None => Vec::new(),
        };
        Ok((rerun, files))
    }

    /// Recorded commands may come from someone else's export, so they share no build cache.
    async fn scratch_bench(&mut self, scratch: &Path, start: &Commit) -> Result<Bench> {
        std::fs::create_dir_all(scratch.join(MIRROR_FOLDER))
            .map_err(|error| Stop::crash(format!("cannot use {}: {error}", scratch.display())))?;
        self.settings.sandbox.read.push(self.dir.join(MIRROR_FOLDER));
        let own = std::mem::replace(&mut self.dir, scratch.to_owned());
        let bench = self.bench(start).await;
        self.dir = own;
        bench
    }

    async fn patched(&self, base: &Sha, patch: Option<&BlobId>) -> Result<Commit> {
        let commit = commit_of(base)?;
        if !self.mirror.has(&commit).await? {
            let reason = format!("no branch or tag of {} has the commit {base}", self.repo);
            return Err(Stop::escalate(reason).into());
        }
        let Some(patch) = patch else { return Ok(commit) };
        match self.store.blob(patch).await? {
            patch if patch.is_empty() => Ok(commit),
            patch => Ok(self.mirror.apply(&commit, &patch).await?),
        }
    }
}

async fn snapshot(bench: &Bench) -> Result<Tree> {
    Ok(bench.workspace.snapshot(|path| !is_build_product(path)).await?)
}

impl Tidier<'_> {
    async fn tidy(&self) -> Result<()> {
        let now = snapshot(self.bench).await?;
        let edited = self.site.mirror.changed_paths(&self.set_up, &now).await?;
        if edited.iter().any(|path| is_manifest(path)) {
            self.bench.set_up().await?;
        }
        if !self.site.settings.format.is_empty() {
            self.bench.format().await?;
        }
        Ok(())
    }

    /// Of the files that either run changed, since what setup leaves behind is in no commit.
    async fn unlike(&self, start: &Commit, outcome: &Head) -> Result<Vec<PathBuf>> {
        let (mirror, now) = (&self.site.mirror, snapshot(self.bench).await?);
        let then = self.site.patched(&outcome.base, Some(&outcome.patch)).await?;
        let (start, then) = (mirror.tree_of(start).await?, mirror.tree_of(&then).await?);
        let mut changed = mirror.changed_paths(&start, &then).await?;
        changed.extend(mirror.changed_paths(&self.set_up, &now).await?);
        let mut unlike = mirror.changed_paths(&then, &now).await?;
        unlike.retain(|path| changed.contains(path) && path != Path::new(FEEDBACK_FILE));
        Ok(unlike)
    }
}

#[async_trait]
impl Caller for Tidier<'_> {
    async fn answered(&self) {
        if let Err(snag) = self.tidy().await {
            tracing::warn!("cannot set up and format the workspace. {snag}");
        }
    }
}

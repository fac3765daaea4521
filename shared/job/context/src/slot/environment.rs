//! Lays out a commit in an environment that is built from its manifests alone.
//!
//! Setup runs once on the default branch, and what it made is saved. A commit with the same
//! manifests gets that copy back. One with others is set up anew, from the saved downloads.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hedgerow_domain::CommitId;
use hedgerow_plan::{BuildPlan, BuildUnit, Check, SetupMode};
use hedgerow_project::{CheckResult, Project};
use jiff::Timestamp;

use super::listing::TrackedFiles;
use super::saved::{self, SetupRecord};
use super::{BuildSlot, disk, disk_error, failed_command, on_disk};
use crate::Result;

/// What a checkout holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckoutSpec {
    pub head: CommitId,
    /// Where this differs from `head`, git shows uncommitted edits.
    pub content: CommitId,
}

impl CheckoutSpec {
    pub fn of(commit: &CommitId) -> Self {
        Self { head: commit.clone(), content: commit.clone() }
    }
}

pub struct PreparedProject {
    /// In a sandbox that nothing but setup has used.
    pub project: Project,
    /// By the unit's index.
    pub failures: BTreeMap<usize, CheckResult>,
}

impl BuildSlot<'_> {
    /// For an agent or a detector, in [`BuildSlot::project`]. Returns the first setup that failed.
    pub async fn open(
        &mut self,
        layout: &CheckoutSpec,
        units: &[usize],
    ) -> Result<Option<CheckResult>> {
        let failures = self.prepare(layout, units).await?.failures;
        let mut usable = units.iter().copied().filter(|index| !failures.contains_key(index));
        let has_tests =
            |index: &usize| self.plan.units[*index].checks.iter().any(Check::runs_tests);
        let main = usable.clone().find(has_tests).or(usable.next());
        self.project.set_main_unit(main.unwrap_or_default());
        Ok(failures.into_values().next())
    }

    /// Whether setup made this path, or a folder that holds it.
    pub fn is_from_setup(&self, path: &Path) -> bool {
        self.left.iter().any(|left| path.starts_with(left))
    }

    /// The files and whole folders in the checkout that `commit` does not have.
    pub async fn untracked(&self, commit: &CommitId) -> Result<Vec<PathBuf>> {
        let (dir, listing) = (self.workspace.dir().to_owned(), self.tracked_files(commit).await?);
        on_disk(self.slot_dir.dir(), move || disk::untracked(&dir, &listing.tracked)).await
    }

    /// The submodules and other repositories in the checkout where a file has been written.
    pub async fn touched_repositories(&self, commit: &CommitId) -> Result<Vec<PathBuf>> {
        let (dir, listing) = (self.workspace.dir().to_owned(), self.tracked_files(commit).await?);
        let since = self.saved.last_synced();
        on_disk(self.slot_dir.dir(), move || {
            disk::touched_repositories(&dir, &listing.tracked, since)
        })
        .await
    }

    /// Keeps an agent's uncommitted files out of the checks' sight, until [`Self::restore_set_aside`].
    pub async fn set_aside(&mut self, paths: Vec<PathBuf>) -> Result<()> {
        self.stop_services().await;
        let (dir, aside) = (self.workspace.dir().to_owned(), self.slot_dir.dir().join("aside"));
        let work = move || disk::empty(&aside).and_then(|()| disk::move_all(&dir, &aside, &paths));
        on_disk(self.slot_dir.dir(), work).await
    }

    pub async fn restore_set_aside(&mut self, paths: Vec<PathBuf>) -> Result<()> {
        let (dir, aside) = (self.workspace.dir().to_owned(), self.slot_dir.dir().join("aside"));
        on_disk(self.slot_dir.dir(), move || disk::move_all(&aside, &dir, &paths)).await
    }

    /// Whatever ran in the workspace before has no part in it afterwards.
    pub async fn prepare(
        &mut self,
        layout: &CheckoutSpec,
        units: &[usize],
    ) -> Result<PreparedProject> {
        let prepared = self.set_up(layout, units).await;
        self.record_hosts().await.and(prepared)
    }

    async fn set_up(&mut self, layout: &CheckoutSpec, units: &[usize]) -> Result<PreparedProject> {
        let (plan, tip) = (self.plan.clone(), CheckoutSpec::of(&self.context.refs.tip));
        let just_set_up = self.save_default_branch(units).await?;
        let failed =
            units.iter().filter_map(|index| Some((*index, self.failed.get(index)?.clone())));
        let mut failures: BTreeMap<_, _> = failed.filter(|_| *layout == tip).collect();
        if let Some(project) = just_set_up.filter(|_| *layout == tip && depends_on_sources(&plan)) {
            return Ok(PreparedProject { project, failures });
        }

        let record = self.saved_for(&*self.tracked_files(&layout.content).await?);
        let project = self.restore(layout, record.is_some()).await?;
        let mut installed = Vec::new();
        for &index in units {
            let unit = &plan.units[index];
            let is_saved = record.as_ref().is_some_and(|record| record.units.contains(&unit.name));
            if failures.contains_key(&index) || is_saved && !depends_on_sources(&plan) {
                continue;
            }
            self.progress.set_activity(format!("installing dependencies for {}", unit.name));
            self.has_run_setup = true;
            let set_up = async {
                if !is_saved {
                    project.set_up(unit).await?;
                }
                project.set_up_commit(unit, false).await
            };
            match failed_command(set_up.await)? {
                Some(failure) => drop(failures.insert(index, failure)),
                None => installed.push(unit),
            }
        }
        if !installed.is_empty() {
            self.left = self.untracked(&layout.content).await?;
            project.finish_setup(&installed, &self.left).await?;
        }
        Ok(PreparedProject { project, failures })
    }

    /// The commit with the default branch's tools, and no setup of its own: a lock file that is
    /// out of date may fail that.
    pub async fn prepare_tools(&mut self, commit: &CommitId) -> Result<Project> {
        self.restore(&CheckoutSpec::of(commit), true).await
    }

    /// Sets up those of the units that are not saved yet. Returns where, if that was all of them and
    /// all that they made is still there.
    async fn save_default_branch(&mut self, units: &[usize]) -> Result<Option<Project>> {
        let (plan, tip) = (self.plan.clone(), self.context.refs.tip.clone());
        let listing = self.tracked_files(&tip).await?;
        let (key, same) = (listing.key.clone(), self.saved_for(&listing));
        let mut done = same.as_ref().map(|record| record.units.clone()).unwrap_or_default();
        let mut due = units.to_vec();
        due.retain(|index| {
            !done.contains(&plan.units[*index].name) && !self.failed.contains_key(index)
        });
        if due.is_empty() {
            return Ok(None);
        }
        let project = self.restore(&CheckoutSpec::of(&tip), same.is_some()).await?;
        let (mut incomplete, mut rewritten) =
            same.map(|record| (record.incomplete, record.rewritten)).unwrap_or_default();
        for &index in &due {
            let unit = &plan.units[index];
            self.progress.set_activity(format!("installing dependencies for {}", unit.name));
            self.has_run_setup = true;
            let set_up = project.set_up(unit).await.map(|missed| {
                incomplete.extend(missed.map(|it| (unit.name.clone(), (Timestamp::now(), it))));
            });
            self.failed.extend(failed_command(set_up)?.map(|failure| (index, failure)));
        }
        let (dir, since) = (self.workspace.dir(), self.saved.last_synced());
        rewritten.extend(
            listing
                .tracked
                .iter()
                .filter(|path| {
                    let found = dir.join(path).symlink_metadata();
                    path.to_str().is_some()
                        && found.is_ok_and(|it| (it.mtime(), it.mtime_nsec()) > since)
                })
                .cloned(),
        );
        // What the rest of setup leaves in the checkout is good for this commit alone.
        let (from_manifests, mut installed) = (self.untracked(&tip).await?, Vec::new());
        for &index in
            due.iter().filter(|index| !self.failed.contains_key(index)).collect::<Vec<_>>()
        {
            match failed_command(project.set_up_commit(&plan.units[index], true).await)? {
                Some(failure) => drop(self.failed.insert(index, failure)),
                None => installed.push(&plan.units[index]),
            }
        }
        self.left = self.untracked(&tip).await?;
        project.finish_setup(&installed, &self.left).await?;
        done.extend(installed.iter().map(|unit| unit.name.clone()));

        let (dir, mut left) = (self.workspace.dir().to_owned(), self.left.clone());
        let is_cache = move |path: &Path| saved::is_compiler_cache(&dir.join(path));
        left.retain(|path| {
            path.to_str().is_some() && (from_manifests.contains(path) || is_cache(path))
        });
        let began = self.saved.record.as_ref().map_or_else(Timestamp::now, |record| record.began);
        let record = SetupRecord {
            key,
            units: done,
            incomplete,
            rewritten,
            left,
            began,
            place: self.slot_dir.live().to_owned(),
            learned: self.project.egress().record(),
        };
        let (saved, dir) = (self.saved.clone(), self.workspace.dir().to_owned());
        let has_programs = record.left.iter().any(|path| is_cache(path));
        self.saved.record = None;
        let save = move || {
            for path in record.left.iter().filter(|path| is_cache(path)) {
                saved::unlink_programs(&dir.join(path))?;
            }
            saved.save(&record).map(|()| record)
        };
        self.saved.record = Some(on_disk(self.slot_dir.dir(), save).await?);
        Ok((due.len() == units.len() && !has_programs).then_some(project))
    }

    /// What is saved, if setup would make the same of this commit.
    fn saved_for(&self, listing: &TrackedFiles) -> Option<SetupRecord> {
        self.saved.record.clone().filter(|record| {
            record.key == listing.key
                && record.rewritten.iter().all(|it| listing.tracked.contains(it))
        })
    }

    /// Has the unit set up again if one of its downloads failed, and returns that failure.
    pub(crate) fn retry_download(&mut self, unit: &BuildUnit) -> Result<Option<CheckResult>> {
        let missed = self.saved.record.as_ref().and_then(|it| it.incomplete.get(&unit.name));
        let missed = missed.map(|(_, failure)| failure.clone());
        let forgotten = self.saved.forget_incomplete(|name, _| name == unit.name);
        forgotten.map(|()| missed).map_err(|error| disk_error(self.slot_dir.dir(), &error))
    }

    /// Without `environments`, only downloads, tools and the compiler's cache come back.
    async fn restore(&mut self, layout: &CheckoutSpec, environments: bool) -> Result<Project> {
        self.stop_services().await;
        if self.untouched.take().as_ref() != Some(layout) {
            let (saved, left) = (self.saved.clone(), std::mem::take(&mut self.left));
            on_disk(self.slot_dir.dir(), move || saved.take_out(&left)).await?;
            (self.workspace, self.unfetched) =
                self.context.check_out(&self.slot_dir, &layout.head).await?;
            if layout.content != layout.head {
                self.workspace
                    .restore(&self.context.mirror.tree_of(&layout.content).await?)
                    .await?;
            }
        }
        let tracked = &self.tracked_files(&layout.content).await?.tracked;
        self.has_run_setup = false;
        self.left = self.saved.setup_outputs();
        self.left.retain(|path| {
            (environments || self.saved.is_compiler_cache(path))
                && !tracked.contains(path)
                && !disk::holds_any(path, tracked)
        });
        let (saved, left) = (self.saved.clone(), self.left.clone());
        on_disk(self.slot_dir.dir(), move || saved.restore(&left, environments)).await?;
        let egress = self.project.egress().clone();
        let mut project =
            self.context.project(&self.slot_dir, (&self.plan, &self.host), egress, None)?;
        project.set_main_unit(self.project.main_unit());
        let is_default = *layout == CheckoutSpec::of(&self.context.refs.tip);
        Ok(if is_default { project.on_default_branch() } else { project })
    }
}

/// Then a part of setup runs again for each commit.
fn depends_on_sources(plan: &BuildPlan) -> bool {
    plan.units.iter().flat_map(|unit| &unit.setup).any(|step| step.mode == SetupMode::EachCommit)
}

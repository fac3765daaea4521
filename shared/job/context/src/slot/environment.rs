//! Checks out a commit, in an environment that is built only from its manifests.
//!
//! Setup runs once on the default branch, and its output is cached. A commit with the same
//! manifests gets a copy of that. Any other commit runs setup again, with the cached downloads.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hedgerow_domain::CommitId;
use hedgerow_plan::{BuildPlan, BuildUnit, Check, SetupMode};
use hedgerow_project::{CheckResult, Project};
use jiff::Timestamp;

use super::setup_cache::{self, SetupRecord};
use super::{BuildSlot, disk, disk_error, failed_command, on_disk, require_sandbox};
use crate::{JobFuture, Result};

/// What to check out: a HEAD commit, and the content of the working tree.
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

/// A checkout after setup.
pub struct PreparedProject {
    /// In a sandbox that nothing but setup has used.
    pub project: Project,
    /// The setup commands that failed, by unit index.
    pub failures: BTreeMap<usize, CheckResult>,
}

/// What a checkout has beside a commit's files.
pub struct UntrackedFiles {
    /// Files and whole folders, other than repositories.
    pub paths: Vec<PathBuf>,
    /// The submodules and other repositories in which a file has been written.
    pub touched_repositories: Vec<PathBuf>,
}

impl BuildSlot<'_> {
    /// Prepares [`BuildSlot::project`] for an agent or a detector. Returns the first setup command
    /// that failed.
    pub async fn open(
        &mut self,
        spec: &CheckoutSpec,
        units: &[usize],
    ) -> Result<Option<CheckResult>> {
        let failures = self.set_up_and_record(spec, units).await?.failures;
        self.require_sandbox()?;
        let mut usable = units.iter().copied().filter(|index| !failures.contains_key(index));
        let has_tests =
            |index: &usize| self.plan.units[*index].checks.iter().any(Check::runs_tests);
        let main = usable.clone().find(has_tests).or(usable.next());
        self.project.set_main_unit(main.unwrap_or_default());
        Ok(failures.into_values().next())
    }

    /// Whether setup created this path, or a folder that contains it.
    pub fn is_from_setup(&self, path: &Path) -> bool {
        self.setup_outputs.iter().any(|output| path.starts_with(output))
    }

    /// What the checkout has that `commit` does not.
    pub async fn untracked(&self, commit: &CommitId) -> Result<UntrackedFiles> {
        let outside = self.workspace.outside(&self.context.mirror.tree_of(commit).await?).await?;
        let (dir, since) = (self.workspace.dir().to_owned(), self.setup_cache.last_synced());
        on_disk(self.slot_dir.dir(), move || {
            let (repositories, paths) =
                outside.into_iter().partition(|path| disk::is_repository(&dir.join(path)));
            let touched_repositories = disk::touched_repositories(&dir, repositories, since)?;
            Ok(UntrackedFiles { paths, touched_repositories })
        })
        .await
    }

    /// Moves an agent's uncommitted files out of the checkout, so that the checks cannot use them.
    /// See [`Self::restore_set_aside`].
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

    /// Checks out `spec` and sets up `units`. Nothing that ran in the workspace earlier affects the
    /// result.
    pub fn prepare<'a>(
        &'a mut self,
        spec: &'a CheckoutSpec,
        units: &'a [usize],
    ) -> JobFuture<'a, PreparedProject> {
        Box::pin(async move {
            let prepared = self.set_up_and_record(spec, units).await?;
            require_sandbox(prepared.project.runner()).map(|()| prepared)
        })
    }

    fn set_up_and_record<'a>(
        &'a mut self,
        spec: &'a CheckoutSpec,
        units: &'a [usize],
    ) -> JobFuture<'a, PreparedProject> {
        Box::pin(async move {
            let prepared = self.set_up(spec, units).await;
            self.record_hosts().await.and(prepared)
        })
    }

    async fn set_up(&mut self, spec: &CheckoutSpec, units: &[usize]) -> Result<PreparedProject> {
        let (plan, tip) = (self.plan.clone(), CheckoutSpec::of(&self.context.refs.tip));
        let just_set_up = self.cache_default_branch(units).await?;
        let failed =
            units.iter().filter_map(|index| Some((*index, self.failed.get(index)?.clone())));
        let mut failures: BTreeMap<_, _> = failed.filter(|_| *spec == tip).collect();
        if let Some(project) = just_set_up.filter(|_| *spec == tip && depends_on_sources(&plan)) {
            return Ok(PreparedProject { project, failures });
        }

        let record = self.cached_setup_for(&spec.content).await?;
        let project = self.restore(spec, record.is_some()).await?;
        let mut installed = Vec::new();
        for &index in units {
            let unit = &plan.units[index];
            let is_cached = record.as_ref().is_some_and(|record| record.units.contains(&unit.name));
            if failures.contains_key(&index) || is_cached && !depends_on_sources(&plan) {
                continue;
            }
            self.progress.set_activity(format!("installing dependencies for {}", unit.name));
            self.has_run_setup = true;
            require_sandbox(project.runner())?;
            let set_up = async {
                if !is_cached {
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
            self.setup_outputs = self.untracked(&spec.content).await?.paths;
            project.finish_setup(&installed, &self.setup_outputs).await?;
        }
        Ok(PreparedProject { project, failures })
    }

    /// Checks out the commit with the default branch's tools. It does not run setup, which could
    /// fail on an outdated lock file.
    pub async fn prepare_tools(&mut self, commit: &CommitId) -> Result<Project> {
        let project = self.restore(&CheckoutSpec::of(commit), true).await?;
        require_sandbox(project.runner()).map(|()| project)
    }

    /// Runs setup on the default branch for those `units` that are not cached, and caches the
    /// output. Returns the project if that covered all of `units`, and it is still complete.
    async fn cache_default_branch(&mut self, units: &[usize]) -> Result<Option<Project>> {
        let (plan, tip) = (self.plan.clone(), self.context.refs.tip.clone());
        let cached = self.cached_setup_for(&tip).await?;
        let mut due = units.to_vec();
        due.retain(|index| {
            cached.as_ref().is_none_or(|record| !record.units.contains(&plan.units[*index].name))
                && !self.failed.contains_key(index)
        });
        if due.is_empty() {
            return Ok(None);
        }
        let setup_cache = self.setup_cache.clone();
        let shared = on_disk(self.slot_dir.dir(), move || setup_cache.take_shared_downloads());
        let shared_since = shared.await?;
        let project = self.restore(&CheckoutSpec::of(&tip), cached.is_some()).await?;
        require_sandbox(project.runner())?;
        let began = self.setup_cache.record.as_ref().map_or_else(Timestamp::now, |it| it.began);
        let key = self.setup_key(&tip).await?;
        let mut record = cached.unwrap_or_else(|| SetupRecord {
            key,
            units: Vec::new(),
            incomplete: BTreeMap::new(),
            setup_outputs: Vec::new(),
            rewritten: Vec::new(),
            began,
            place: self.slot_dir.live().to_owned(),
            learned: self.project.egress().record(),
        });
        // Otherwise a download could pass from slot to slot, and never expire.
        record.began = shared_since.map_or(record.began, |since| since.min(record.began));
        self.install_from_manifests(&project, &due, &tip, &mut record).await?;
        // What the per-commit steps leave in the checkout is valid only for this commit, so it is
        // not cached.
        let from_manifests = self.untracked(&tip).await?.paths;
        record.units.extend(self.install_for_commit(&project, &due, &tip).await?);
        let has_programs = self.save_setup(record, &from_manifests).await?;
        Ok((due.len() == units.len() && !has_programs).then_some(project))
    }

    /// Runs the setup steps that depend only on manifests. Adds the downloads that they missed, and
    /// the tracked files that they wrote, to `record`.
    async fn install_from_manifests(
        &mut self,
        project: &Project,
        units: &[usize],
        tip: &CommitId,
        record: &mut SetupRecord,
    ) -> Result<()> {
        for &index in units {
            let unit = &self.plan.units[index];
            self.progress.set_activity(format!("installing dependencies for {}", unit.name));
            self.has_run_setup = true;
            let set_up = project.set_up(unit).await.map(|missed| {
                let missed = missed.map(|it| (unit.name.clone(), (Timestamp::now(), it)));
                record.incomplete.extend(missed);
            });
            self.failed.extend(failed_command(set_up)?.map(|failure| (index, failure)));
        }
        let (dir, since) = (self.workspace.dir().to_owned(), self.setup_cache.last_synced());
        let was_written = move |path: &PathBuf| {
            let found = dir.join(path).symlink_metadata();
            path.to_str().is_some() && found.is_ok_and(|it| (it.mtime(), it.mtime_nsec()) > since)
        };
        let tracked = self.context.mirror.list_paths(tip).await?;
        let written = move || Ok(Vec::from_iter(tracked.into_iter().filter(was_written)));
        record.rewritten.extend(on_disk(self.slot_dir.dir(), written).await?);
        Ok(())
    }

    /// Runs the per-commit setup steps. Returns the names of the units that are fully set up.
    async fn install_for_commit(
        &mut self,
        project: &Project,
        units: &[usize],
        tip: &CommitId,
    ) -> Result<Vec<String>> {
        let (plan, mut installed) = (self.plan.clone(), Vec::new());
        for &index in units {
            if self.failed.contains_key(&index) {
                continue;
            }
            match failed_command(project.set_up_commit(&plan.units[index], true).await)? {
                Some(failure) => drop(self.failed.insert(index, failure)),
                None => installed.push(&plan.units[index]),
            }
        }
        self.setup_outputs = self.untracked(tip).await?.paths;
        project.finish_setup(&installed, &self.setup_outputs).await?;
        Ok(installed.iter().map(|unit| unit.name.clone()).collect())
    }

    /// Caches the paths in `from_manifests`, and the compiler's cache without its binaries. Returns
    /// whether there was a compiler's cache, whose binaries are then gone from the checkout too.
    async fn save_setup(
        &mut self,
        mut record: SetupRecord,
        from_manifests: &[PathBuf],
    ) -> Result<bool> {
        let (setup_cache, dir) = (self.setup_cache.clone(), self.workspace.dir().to_owned());
        let is_cache = |path: &PathBuf| setup_cache::is_compiler_cache(&dir.join(path));
        record.setup_outputs = self.setup_outputs.clone();
        record.setup_outputs.retain(|path| {
            path.to_str().is_some() && (from_manifests.contains(path) || is_cache(path))
        });
        record.learned = self.project.egress().record();
        let caches = Vec::from_iter(
            record.setup_outputs.iter().filter(|it| is_cache(it)).map(|it| dir.join(it)),
        );
        let has_programs = !caches.is_empty();
        self.setup_cache.record = None;
        // A setup that failed may have left a truncated file, or a note that a package is missing.
        let is_complete = self.failed.is_empty() && record.incomplete.is_empty();
        let save = move || {
            caches.iter().try_for_each(|cache| setup_cache::unlink_programs(cache))?;
            setup_cache.save(&record)?;
            if is_complete {
                setup_cache.share_downloads(&record)?;
            }
            Ok(record)
        };
        self.setup_cache.record = Some(on_disk(self.slot_dir.dir(), save).await?);
        Ok(has_programs)
    }

    /// The cached setup, if it is valid for the commit.
    async fn cached_setup_for(&self, commit: &CommitId) -> Result<Option<SetupRecord>> {
        let Some(record) = &self.setup_cache.record else { return Ok(None) };
        let tracked = self.context.tracked_among(commit, &record.rewritten).await?;
        let is_valid = record.key == self.setup_key(commit).await?
            && record.rewritten.iter().all(|it| tracked.contains(it));
        Ok(is_valid.then(|| record.clone()))
    }

    /// If one of the unit's downloads failed, drops the unit from the cache and returns that
    /// failure.
    pub(crate) fn retry_download(&mut self, unit: &BuildUnit) -> Result<Option<CheckResult>> {
        let missed = self.setup_cache.record.as_ref().and_then(|it| it.incomplete.get(&unit.name));
        let missed = missed.map(|(_, failure)| failure.clone());
        let forgotten = self.setup_cache.forget_incomplete(|name, _| name == unit.name);
        forgotten.map(|()| missed).map_err(|error| disk_error(self.slot_dir.dir(), &error))
    }

    /// Resets the checkout and the caches. If `environments` is false, only downloads, tools and
    /// the compiler's cache are restored.
    async fn restore(&mut self, spec: &CheckoutSpec, environments: bool) -> Result<Project> {
        self.stop_services().await;
        if self.untouched.take().as_ref() != Some(spec) {
            let (setup_cache, setup_outputs) =
                (self.setup_cache.clone(), std::mem::take(&mut self.setup_outputs));
            on_disk(self.slot_dir.dir(), move || setup_cache.take_out(&setup_outputs)).await?;
            self.check_out(spec).await?;
        }
        (self.untouched, self.has_run_setup) = (None, false);
        let mut outputs = self.setup_cache.setup_outputs();
        outputs.retain(|path| environments || self.setup_cache.is_compiler_cache(path));
        outputs.retain(|path| !self.workspace.tracks(path));
        self.setup_outputs = outputs;
        let (setup_cache, setup_outputs) = (self.setup_cache.clone(), self.setup_outputs.clone());
        on_disk(self.slot_dir.dir(), move || setup_cache.restore(&setup_outputs, environments))
            .await?;
        let egress = self.project.egress().clone();
        let mut project = self.context.project(
            &self.slot_dir,
            (&self.plan, &self.host),
            egress,
            Some(self.project.runner()),
        )?;
        project.set_main_unit(self.project.main_unit());
        let is_default = *spec == CheckoutSpec::of(&self.context.refs.tip);
        Ok(if is_default { project.on_default_branch() } else { project })
    }
}

/// Whether a part of setup has to run again for each commit.
fn depends_on_sources(plan: &BuildPlan) -> bool {
    plan.units.iter().flat_map(|unit| &unit.setup).any(|step| step.mode == SetupMode::EachCommit)
}

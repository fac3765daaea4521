//! What a developer's tools would do to a change before it is committed: update its lock files, and
//! format it.

use std::path::{Path, PathBuf};

use hedgerow_domain::CommitId;
use hedgerow_git::Tree;
use hedgerow_plan::{LockFile, ROOT, is_lock_file, is_manifest};
use hedgerow_project::{CheckResult, UnitBaseline, is_build_product};

use super::{Checker, is_affected};
use crate::slot::failed_command;
use crate::{CheckoutSpec, Result};

/// The tree afterwards, or the command that failed.
pub type FixupResult = std::result::Result<Tree, Box<CheckResult>>;

impl Checker<'_> {
    /// Updates the lock files whose manifests are among `edited`, the paths that the author
    /// changed. A lock file that was merely outdated is left alone.
    pub async fn update_locks(
        &mut self,
        commit: &CommitId,
        edited: &[PathBuf],
    ) -> Result<FixupResult> {
        let (plan, mirror) = (self.slot.plan.clone(), &self.slot.context.mirror);
        let mut tree = mirror.tree_of(commit).await?;
        // The `setup` commands in the settings may update some lock files themselves.
        let mut updated = Vec::new();
        if self.slot.context.settings.setup.is_some() && edited.iter().any(|path| is_manifest(path))
        {
            let main =
                Vec::from_iter((!plan.units.is_empty()).then(|| self.slot.project.main_unit()));
            self.slot.prepare(&CheckoutSpec::of(commit), &main).await?;
            let now = self.slot.workspace.snapshot(|_| false).await?;
            updated = mirror.changed_paths(&tree, &now).await?;
            updated.retain(|path| is_lock_file(path));
            tree = mirror.overlay(&tree, &now, &updated).await?;
        }
        let states = plan.units.iter().zip(&self.baseline.units);
        let missing = Vec::from_iter(states.filter(|it| matches!(it.1, UnitBaseline::Missing(_))));
        let mut locks: Vec<_> =
            plan.lock_files.iter().filter(|lock| follows(lock, edited)).collect();
        locks.retain(|lock| missing.iter().all(|(unit, _)| unit.name != lock.unit));
        locks.retain(|lock| lock.paths.iter().all(|path| !updated.contains(&path.into())));
        // A change may drop a lock file on purpose.
        let paths = Vec::from_iter(locks.iter().flat_map(|lock| &lock.paths).map(PathBuf::from));
        let tracked = self.slot.context.tracked_among(commit, &paths).await?;
        locks.retain(|lock| lock.paths.iter().any(|path| tracked.contains(Path::new(path))));
        if locks.is_empty() {
            return Ok(Ok(tree));
        }
        let project = self.slot.prepare_tools(commit).await?;
        for lock in &locks {
            self.slot.progress.set_activity(format!("updating {}", lock.paths.join(" and ")));
            let outcome = project.update_lock(lock).await;
            self.slot.record_hosts().await?;
            if let Some(failure) = failed_command(outcome)? {
                return Ok(Err(failure.into()));
            }
        }
        let paths = Vec::from_iter(locks.iter().flat_map(|lock| &lock.paths).map(PathBuf::from));
        let now = self.slot.workspace.snapshot(|new| paths.iter().any(|path| path == new)).await?;
        Ok(Ok(mirror.overlay(&tree, &now, &paths).await?))
    }

    /// Runs the formatters. A detected formatter runs only if its check passes on the default
    /// branch, and only its changes to `edited` are kept, so unrelated lines are never reformatted.
    pub async fn format(&mut self, commit: &CommitId, edited: &[PathBuf]) -> Result<FixupResult> {
        let (plan, mirror) = (self.slot.plan.clone(), &self.slot.context.mirror);
        let mut tree = mirror.tree_of(commit).await?;
        let mut formatters = Vec::new();
        for (index, unit) in plan.units.iter().enumerate().filter(|(_, it)| is_affected(it, edited))
        {
            for (number, check) in unit.checks.iter().enumerate() {
                let base = self.baseline.units[index].result(number);
                if check.fix.is_some() && base.is_some_and(|base| base.passed) {
                    formatters.push((index, check));
                }
            }
        }
        if formatters.is_empty() && plan.format.is_empty() {
            return Ok(Ok(tree));
        }
        let mut units: Vec<_> = formatters.iter().map(|(index, _)| *index).collect();
        if !plan.format.is_empty() && !plan.units.is_empty() {
            units.push(self.slot.project.main_unit());
        }
        units.sort_unstable();
        units.dedup();
        let prepared = self.slot.prepare(&CheckoutSpec::of(commit), &units).await?;
        if let Some(failure) = prepared.failures.into_values().next() {
            return Ok(Err(failure.into()));
        }
        self.slot.progress.set_activity("formatting");
        let (slot, workspace) = (&self.slot, &self.slot.workspace);
        if !plan.format.is_empty() {
            let keep = |path: &Path| !is_build_product(path) && !slot.is_from_setup(path);
            let before = workspace.snapshot(keep).await?;
            if let Some(failure) = failed_command(prepared.project.format().await)? {
                return Ok(Err(failure.into()));
            }
            let now = workspace.snapshot(keep).await?;
            tree = mirror.overlay(&tree, &now, &mirror.changed_paths(&before, &now).await?).await?;
        }
        if !formatters.is_empty() {
            let before = workspace.snapshot(|_| false).await?;
            for (index, check) in formatters {
                prepared.project.fix(&plan.units[index], check).await?;
            }
            let now = workspace.snapshot(|_| false).await?;
            let mut paths = mirror.changed_paths(&before, &now).await?;
            paths.retain(|path| edited.contains(path));
            tree = mirror.overlay(&tree, &now, &paths).await?;
        }
        Ok(Ok(tree))
    }
}

fn follows(lock: &LockFile, edited: &[PathBuf]) -> bool {
    edited.iter().any(|path| {
        (lock.update.dir == ROOT || path.starts_with(&lock.update.dir))
            && lock.manifests.iter().any(|name| path.ends_with(name))
    })
}

//! One repository as a job sees it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hedgerow_domain::{CommitId, Limits, RepoId, Task, TaskSpec, WaitCause};
use hedgerow_forge::{Forge, RepoAddress};
use hedgerow_git::{GitError, Mirror, RemoteRefs, TreeEdit};
use hedgerow_model::Model;
use hedgerow_runtime::JobExit;
use hedgerow_settings::{
    MAX_FILE_BYTES, ModelRole, OperatorSettings, REPO_FILE, Settings, SettingsError,
};
use hedgerow_store::Store;

use crate::caches::CacheFolder;
use crate::{JobError, Result, WorkerContext};

/// A folder that blocking work can keep alive. A temporary folder is deleted with its last clone,
/// so only after all work in it has ended.
pub type SharedFolder = Arc<dyn AsRef<Path> + Send + Sync>;

/// One repository during one job: its mirror and refs as last fetched, its settings, its forge and
/// the store. [`WorkerContext::open`] makes one.
pub struct RepoContext {
    pub worker_context: Arc<WorkerContext>,
    pub(crate) dir: Arc<CacheFolder>,
    /// Contains the build slots and the check cache. It is `dir`, except in a rerun.
    pub builds: SharedFolder,
    pub repo: RepoId,
    pub store: Store,
    pub forge: Arc<dyn Forge>,
    pub mirror: Mirror,
    pub refs: RemoteRefs,
    pub settings: Settings,
}

impl RepoContext {
    /// The operator's settings for this repository, merged with its own file at `tip`.
    pub async fn settings_at(
        operator: &OperatorSettings,
        address: &RepoAddress,
        mirror: &Mirror,
        tip: &CommitId,
    ) -> Result<Settings> {
        Self::settings_of(operator, std::slice::from_ref(address), mirror, tip).await
    }

    /// A renamed repository has two addresses, and the operator's tables for both apply.
    pub(crate) async fn settings_of(
        operator: &OperatorSettings,
        addresses: &[RepoAddress],
        mirror: &Mirror,
        tip: &CommitId,
    ) -> Result<Settings> {
        let file = match mirror.read_file(tip, REPO_FILE, MAX_FILE_BYTES).await {
            Err(GitError::TooLarge { .. }) => {
                Err(SettingsError::TooLarge { file: REPO_FILE.to_owned() })?
            }
            read => read?,
        };
        let in_full = Vec::from_iter(addresses.iter().map(ToString::to_string));
        let keys = addresses.iter().map(RepoAddress::key);
        let names = Vec::from_iter(keys.chain(in_full.iter().map(String::as_str)));
        Ok(operator.settings(&names, file.as_deref())?)
    }

    /// Fetches again. The settings stay those with which the job began.
    pub async fn refresh(&mut self) -> Result<()> {
        self.refs = self.mirror.fetch(&self.forge.remote().await?).await?;
        Ok(())
    }

    /// Makes a commit by hedgerow on top of the default branch, without pushing it.
    pub async fn commit_on_tip(&self, edits: &[TreeEdit], message: &str) -> Result<CommitId> {
        let identity = self.identity().await?;
        Ok(self.mirror.commit_files(&self.refs.tip, edits, message, &identity).await?)
    }

    /// The limits from the settings, as a task records them.
    pub fn limits(&self) -> Limits {
        let limits = &self.settings.limits;
        Limits {
            open_prs: limits.open_prs,
            retries: limits.retries,
            debug_attempts: limits.debug_attempts,
            turns: limits.turns,
            ci_repairs: limits.ci_repairs,
            conflict_repairs: limits.conflict_repairs,
            change_requests: limits.change_requests,
            tokens: self.settings.budget.task_tokens,
            micro_usd: self.settings.budget.task_usd.map(|usd| usd.micros),
            ..Limits::default()
        }
    }

    pub fn model(&self, role: ModelRole) -> Result<Option<Model>> {
        let name = self.settings.models.for_role(role);
        name.map(|name| self.worker_context.model(name, &self.settings, role)).transpose()
    }

    /// The wait for a role that has no model. `why` says what needs one.
    pub fn no_model(why: &str) -> JobError {
        let hint = "Name one with --model, HEDGEROW_MODEL or [models] in the operator's settings, \
                    as anthropic/NAME or openai/NAME.";
        JobExit::wait(WaitCause::NoModel, why).with_hint(hint).into()
    }

    /// `None` if the file is missing, or larger than `limit` bytes.
    pub async fn read_if_small(
        &self,
        commit: &CommitId,
        path: &Path,
        limit: usize,
    ) -> Result<Option<Vec<u8>>> {
        match self.mirror.read_file(commit, path, limit).await {
            Err(GitError::TooLarge { .. }) => Ok(None),
            read => Ok(read?),
        }
    }

    /// Those of `paths` that are files or links in `commit`.
    pub async fn tracked_among(
        &self,
        commit: &CommitId,
        paths: &[PathBuf],
    ) -> Result<BTreeSet<PathBuf>> {
        let files = self.mirror.files_at(commit, paths.to_vec()).await?;
        let pairs = paths.iter().zip(files);
        Ok(pairs.filter_map(|(path, file)| file.map(|_| path.clone())).collect())
    }

    /// The task file's text, as stored when the task was last read.
    pub async fn task_text(&self, task: &Task) -> Result<String> {
        let TaskSpec { text, .. } =
            task.brief.as_ref().ok_or_else(|| JobExit::crash("the task has no text"))?;
        Ok(self.store.text(text).await?)
    }
}

//! Detects the repository's build plan. It is read from the default branch, so that a change cannot
//! choose its own checks.

use std::sync::{Mutex, PoisonError};

use hedgerow_detectors::linters_for;
use hedgerow_domain::{BlobId, CommitId, InferredPlan};
use hedgerow_formats::decode;
use hedgerow_plan::{BuildPlan, ConfiguredCommands, INFERRED_SOURCE, RepoFiles, detect_plan};
use hedgerow_project::{HostTools, linters_unit};
use hedgerow_runtime::JobExit;
use tokio::sync::{mpsc, oneshot};

use crate::{RepoContext, Result};

/// Lock files are the largest that a plan reads.
const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_RECENT_PLANS: usize = 8;

/// A plan, the machine that it is for, and the linters that apply.
type Detection = (BuildPlan, HostTools, Vec<&'static str>);

/// The latest detections, each under all that it depends on. Detecting reads every path, and each
/// of a task's jobs needs the same plan.
static RECENT_PLANS: Mutex<Vec<(String, Detection)>> = Mutex::new(Vec::new());

/// A repository's build plan, with the machine that it was detected for.
#[derive(Clone)]
pub struct DetectedPlan {
    pub plan: BuildPlan,
    /// The commands that a model inferred, if it was asked.
    pub inferred: Option<InferredPlan>,
    /// A hash of the plan without the inferred commands.
    pub detected: String,
    pub(crate) host: HostTools,
    linters: Vec<&'static str>,
}

impl DetectedPlan {
    /// What a build slot needs: the plan with the audit's linters added, and the machine.
    pub(crate) fn for_slot(&self) -> (BuildPlan, HostTools) {
        let mut plan = self.plan.clone();
        plan.units.extend(linters_unit(&plan, &self.linters));
        (plan, self.host.clone())
    }
}

impl RepoContext {
    /// Detects the plan. This runs none of the repository's code, and calls no model.
    pub async fn plan(&self) -> Result<DetectedPlan> {
        let commit = &self.refs.tip;
        let (plan, host, linters) = self.detect_plan(commit, self.configured_commands()).await?;
        let commands = Vec::from_iter(plan.checks().map(|check| &check.step.command));
        let detected = BlobId::of(format!("{commands:?}").as_bytes()).as_str().to_owned();
        let mut planned = DetectedPlan { plan, inferred: None, detected, host, linters };
        if self.settings.checks.is_none() {
            let build = self.store.repo(&self.repo).await?.build;
            if let Some(inferred) = build.inferred_for(&planned.detected) {
                self.add_inferred(&mut planned, commit, inferred.clone()).await?;
            }
        }
        Ok(planned)
    }

    /// Puts the commands that a model inferred first in the plan, as a unit of their own.
    pub async fn add_inferred(
        &self,
        planned: &mut DetectedPlan,
        commit: &CommitId,
        inferred: InferredPlan,
    ) -> Result<()> {
        if !inferred.checks.is_empty() {
            let setup = self.settings.setup.clone().or(Some(inferred.setup.clone()));
            let commands = ConfiguredCommands {
                setup,
                format: Vec::new(),
                checks: Some(inferred.checks.clone()),
            };
            let mut units = self.detect_plan(commit, commands).await?.0.units;
            for unit in &mut units {
                unit.name = format!("the plan {INFERRED_SOURCE}");
                unit.setup.iter_mut().for_each(|setup| setup.step.source = INFERRED_SOURCE.into());
                for check in &mut unit.checks {
                    (check.hand_written, check.step.source) = (false, INFERRED_SOURCE.into());
                    check.also.push(hedgerow_plan::CheckKind::Test);
                    check.also.retain(|kind| *kind != check.kind);
                }
            }
            planned.plan.units.splice(..0, units.into_iter().take(1));
        }
        planned.inferred = Some(inferred);
        Ok(())
    }

    fn configured_commands(&self) -> ConfiguredCommands {
        let settings = self.settings.clone();
        ConfiguredCommands {
            setup: settings.setup,
            format: settings.format,
            checks: settings.checks,
        }
    }

    async fn detect_plan(
        &self,
        commit: &CommitId,
        settings: ConfiguredCommands,
    ) -> Result<Detection> {
        // Rust's toolchains can come and go. The Pythons are looked for once.
        let toolchains = HostTools::find(&[]).await.machine().rust_toolchains;
        let ConfiguredCommands { setup, format, checks } = &settings;
        let tree = self.mirror.tree_of(commit).await?;
        let key = format!("{tree} {setup:?} {format:?} {checks:?} {toolchains:?}");
        let recent = || RECENT_PLANS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, detection)) = recent().iter().find(|(known, _)| *known == key) {
            return Ok(detection.clone());
        }
        let paths = self.text_paths(commit).await?;
        let host = HostTools::find(&paths).await;
        let machine = host.machine();
        let detect = move |files: &dyn RepoFiles| {
            (detect_plan(files, &settings, &machine), host, linters_for(files.paths()))
        };
        let detection = self.with_paths(commit, paths, detect).await?;
        let mut recent = recent();
        recent.truncate(MAX_RECENT_PLANS - 1);
        recent.insert(0, (key, detection.clone()));
        Ok(detection)
    }

    /// Runs `read` on a commit's files, with no checkout.
    pub async fn with_files<T: Send + 'static>(
        &self,
        commit: &CommitId,
        read: impl FnOnce(&dyn RepoFiles) -> T + Send + 'static,
    ) -> Result<T> {
        self.with_paths(commit, self.text_paths(commit).await?, read).await
    }

    /// The paths that are UTF-8, sorted.
    async fn text_paths(&self, commit: &CommitId) -> Result<Vec<String>> {
        let paths = self.mirror.list_paths(commit).await?.into_iter();
        let mut paths = Vec::from_iter(paths.flat_map(|it| it.into_os_string().into_string()));
        paths.sort();
        Ok(paths)
    }

    async fn with_paths<T: Send + 'static>(
        &self,
        commit: &CommitId,
        paths: Vec<String>,
        read: impl FnOnce(&dyn RepoFiles) -> T + Send + 'static,
    ) -> Result<T> {
        // `read` is synchronous, so it runs on a blocking thread and asks this task for each file.
        // If the job is cancelled, its reads return nothing.
        let (requests, mut requested) = mpsc::channel(1);
        let files = CommitFiles { paths, requests };
        let reading = tokio::task::spawn_blocking(move || read(&files));
        while let Some((path, answer)) = requested.recv().await {
            let _ = answer.send(self.text(commit, path).await?);
        }
        let failed = |error| JobExit::crash(format!("cannot read the repository's files: {error}"));
        Ok(reading.await.map_err(failed)?)
    }

    async fn text(&self, commit: &CommitId, path: String) -> Result<Option<String>> {
        let entry = self.mirror.files_at(commit, vec![path.into()]).await?.pop().flatten();
        let bytes = match entry.filter(|entry| entry.size <= MAX_FILE_BYTES as u64) {
            None => None,
            Some(link) if link.is_symlink => {
                self.read_if_small(commit, &link.path, MAX_FILE_BYTES).await?
            }
            Some(file) => self.mirror.read_objects(std::slice::from_ref(&file.object)).await?.pop(),
        };
        Ok(bytes.and_then(|bytes| decode(&bytes).ok()))
    }
}

struct CommitFiles {
    paths: Vec<String>,
    requests: mpsc::Sender<(String, oneshot::Sender<Option<String>>)>,
}

impl RepoFiles for CommitFiles {
    fn paths(&self) -> &[String] {
        &self.paths
    }

    fn read(&self, path: &str) -> Option<String> {
        self.paths.binary_search_by(|known| known.as_str().cmp(path)).ok()?;
        let (answer, answered) = oneshot::channel();
        self.requests.blocking_send((path.to_owned(), answer)).ok()?;
        answered.blocking_recv().ok()?
    }
}

//! What the benchmarks need from the program that runs them.

use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use anyhow::Result;
use hedgerow_context::{RepoContext, WorkerContext};
use hedgerow_domain::{RepoId, Role};
use hedgerow_forge::{RepoAddress, WebUrls};
use hedgerow_formats::Redactor;
use hedgerow_runtime::{EventLog, JobHandler};
use hedgerow_settings::{Environment, OperatorSettings, SettingsFlags};
use serde::Serialize;

type LocalFuture<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// The program's options, output and workers, which are all in a higher layer than this crate.
#[derive(Clone)]
pub struct BenchHost {
    pub flags: SettingsFlags,
    /// Whether to print the figures as JSON.
    pub json: bool,
    /// Writes a line to standard output.
    pub print: fn(String) -> io::Result<()>,
    /// Writes a line to standard error.
    pub notify: fn(String),
    /// Sets the secrets to redact from standard error. Only the first call has an effect.
    pub hide_secrets: fn(Redactor),
    /// Starts listening for SIGINT and SIGTERM. The future resolves when one arrives.
    pub stop_signal: fn() -> io::Result<LocalFuture<'static, ()>>,
    /// Opens the store and the bus that an environment names.
    pub open_log: fn(&Environment) -> LocalFuture<'_, Result<EventLog>>,
    /// Builds a role's real job handler.
    pub handler: fn(Role, Arc<WorkerContext>) -> Arc<dyn JobHandler>,
    /// Audits a repository, without filing tasks.
    pub audit: fn(&RepoContext) -> LocalFuture<'_, Result<AuditCounts>>,
}

/// What `bench audit` reports about one audit.
pub struct AuditCounts {
    /// The paths of the files that the built-in detectors analysed.
    pub sources: Vec<String>,
    /// How many files were parsed, rather than found in the cache.
    pub parsed: usize,
    pub skipped: usize,
    pub findings: u32,
}

/// hedgerow inside the benchmark's own process.
pub(crate) struct Instance {
    pub log: EventLog,
    pub context: Arc<WorkerContext>,
}

impl BenchHost {
    pub(crate) fn progress(&self, line: impl Into<String>) {
        (self.notify)(line.into());
    }

    pub(crate) fn report(&self, figures: &impl Serialize, text: String) -> Result<()> {
        Ok((self.print)(if self.json { serde_json::to_string_pretty(figures)? } else { text })?)
    }

    /// `config`, if given, replaces the user's `--config`.
    pub(crate) async fn open(
        &self,
        environment: Environment,
        config: Option<PathBuf>,
    ) -> Result<Instance> {
        (self.hide_secrets)(environment.redactor());
        let mut flags = self.flags.clone();
        flags.config = config.or(flags.config);
        let operator = OperatorSettings::load(&environment, flags)?;
        let log = (self.open_log)(&environment).await?;
        Ok(Instance { log, context: Arc::new(WorkerContext::new(environment, operator)) })
    }
}

impl Instance {
    pub async fn open_repo(&self, path: &Path) -> Result<RepoContext> {
        let urls = WebUrls::of(&self.context.environment);
        let repo = RepoId::new(RepoAddress::parse(&path.to_string_lossy(), &urls)?.to_string());
        Ok(self.context.open(&repo, self.log.store()).await?)
    }
}

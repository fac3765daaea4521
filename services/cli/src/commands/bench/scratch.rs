//! A log and a bus that a benchmark has to itself, on the servers that the environment names.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use hedgerow_bus::RabbitBus;
use hedgerow_runtime::EventLog;
use hedgerow_settings::Environment;
use hedgerow_store::ScratchSchema;
use secrecy::{ExposeSecret, SecretString};
use tempfile::TempDir;
use uuid::Uuid;

use crate::app::open_log;
use crate::crew::stop_signal;
use crate::exit::INTERRUPTED;

pub struct ScratchDeployment {
    folder: TempDir,
    schema: Option<ScratchSchema>,
    amqp_url: Option<SecretString>,
}

impl ScratchDeployment {
    pub async fn create(environment: &Environment) -> Result<Self> {
        crate::logging::hide_secrets(environment.redactor());
        let folder = tempfile::Builder::new().prefix("hedgerow-bench-").tempdir()?;
        let schema = match &environment.database_url {
            Some(url) => Some(ScratchSchema::create(url).await?),
            None => None,
        };
        let amqp_url = environment.amqp_url.as_ref().map(ExposeSecret::expose_secret).map(|url| {
            let joint = if url.contains('?') { '&' } else { '?' };
            format!("{url}{joint}namespace=hedgerow-bench-{}", Uuid::new_v4().simple()).into()
        });
        Ok(Self { folder, schema, amqp_url })
    }

    /// Runs `bench`, and clears up after it even if it fails or is interrupted.
    pub async fn lend(bench: impl AsyncFnOnce(&Self) -> Result<()>) -> Result<ExitCode> {
        let stopped = stop_signal()?;
        let scratch = Self::create(&Environment::from_process()?).await?;
        let outcome = tokio::select! {
            outcome = bench(&scratch) => outcome.map(|()| ExitCode::SUCCESS),
            () = stopped => Ok(ExitCode::from(INTERRUPTED)),
        };
        let removed = scratch.remove().await;
        outcome.and_then(|code| removed.map(|()| code))
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// What points another hedgerow process here.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let urls = [
            ("HEDGEROW_DATABASE_URL", self.schema.as_ref().map(ScratchSchema::url)),
            ("HEDGEROW_AMQP_URL", self.amqp_url.clone()),
        ];
        let urls =
            urls.into_iter().filter_map(|(name, url)| Some((name, url?.expose_secret().into())));
        urls.chain([("HEDGEROW_HOME", self.folder().join("home").into())]).collect()
    }

    pub async fn open_log(&self) -> Result<EventLog> {
        open_log(&Environment::from_map(self.variables())?).await
    }

    pub fn servers(&self) -> String {
        let database = if self.schema.is_some() { "PostgreSQL" } else { "SQLite" };
        let bus = if self.amqp_url.is_some() { "RabbitMQ" } else { "the bus in process" };
        format!("{database} and {bus}")
    }

    /// After a bulk load, so that the server's own tidying is not what gets measured.
    pub async fn settle(&self) -> Result<()> {
        match &self.schema {
            Some(schema) => Ok(schema.vacuum().await?),
            None => Ok(()),
        }
    }

    pub async fn remove(self) -> Result<()> {
        if let Some(schema) = self.schema {
            schema.remove().await?;
        }
        if let Some(url) = self.amqp_url {
            RabbitBus::new(url)?.delete_topology().await?;
        }
        Ok(self.folder.close()?)
    }
}

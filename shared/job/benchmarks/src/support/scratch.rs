//! Gives a benchmark its own log and bus, on the servers that the environment names.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use hedgerow_bus::RabbitBus;
use hedgerow_runtime::EventLog;
use hedgerow_settings::Environment;
use hedgerow_store::ScratchSchema;
use secrecy::{ExposeSecret, SecretString};
use tempfile::TempDir;
use uuid::Uuid;

use crate::{BenchHost, BenchOutcome};

/// A temporary folder, with a database schema and broker queues if those servers are configured.
pub struct ScratchDeployment {
    pub host: BenchHost,
    folder: TempDir,
    schema: Option<ScratchSchema>,
    amqp_url: Option<SecretString>,
}

impl ScratchDeployment {
    pub async fn create(host: &BenchHost) -> Result<Self> {
        let environment = Environment::from_process()?;
        (host.hide_secrets)(environment.redactor());
        let folder = tempfile::Builder::new().prefix("hedgerow-bench-").tempdir()?;
        let schema = match &environment.database_url {
            Some(url) => Some(ScratchSchema::create(url).await?),
            None => None,
        };
        let amqp_url = environment.amqp_url.as_ref().map(ExposeSecret::expose_secret).map(|url| {
            let separator = if url.contains('?') { '&' } else { '?' };
            format!("{url}{separator}namespace=hedgerow-bench-{}", Uuid::new_v4().simple()).into()
        });
        Ok(Self { host: host.clone(), folder, schema, amqp_url })
    }

    /// Runs `bench` on a new deployment, and removes that even after a failure or an interrupt.
    pub async fn with(
        host: &BenchHost,
        bench: impl AsyncFnOnce(&Self) -> Result<()>,
    ) -> Result<BenchOutcome> {
        let stopped = (host.stop_signal)()?;
        let scratch = Self::create(host).await?;
        let outcome = tokio::select! {
            outcome = bench(&scratch) => outcome.map(|()| BenchOutcome::Finished),
            () = stopped => Ok(BenchOutcome::Interrupted),
        };
        let removed = scratch.remove().await;
        outcome.and_then(|outcome| removed.map(|()| outcome))
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The environment variables that make another hedgerow process use this deployment.
    pub fn variables(&self) -> Vec<(&'static str, OsString)> {
        let urls = [
            ("HEDGEROW_DATABASE_URL", self.schema.as_ref().map(ScratchSchema::url)),
            ("HEDGEROW_AMQP_URL", self.amqp_url.clone()),
        ];
        let urls =
            urls.into_iter().filter_map(|(name, url)| Some((name, url?.expose_secret().into())));
        let home = ("HEDGEROW_HOME", self.folder().join("home").into());
        urls.chain([home, ("HEDGEROW_OSV_URL", "off".into())]).collect()
    }

    pub async fn open_log(&self) -> Result<EventLog> {
        (self.host.open_log)(&Environment::from_map(self.variables())?).await
    }

    pub fn servers(&self) -> String {
        let database = if self.schema.is_some() { "PostgreSQL" } else { "SQLite" };
        let bus = if self.amqp_url.is_some() { "RabbitMQ" } else { "the bus in process" };
        format!("{database} and {bus}")
    }

    /// `None` on SQLite.
    pub fn schema(&self) -> Option<&ScratchSchema> {
        self.schema.as_ref()
    }

    /// Call after a bulk load, so that the database's background maintenance is not measured.
    pub async fn vacuum(&self) -> Result<()> {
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

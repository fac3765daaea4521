//! The log, the bus and the settings, as the environment names them.

use std::sync::Arc;

use anyhow::Result;
use hedgerow_bus::{Bus, LocalBus, RabbitBus};
use hedgerow_context::WorkerContext;
use hedgerow_domain::{Command, RepoId};
use hedgerow_forge::{RepoAddress, WebUrls};
use hedgerow_runtime::EventLog;
use hedgerow_settings::{Environment, OperatorSettings, Settings, SettingsFlags};
use hedgerow_store::{AppendRequest, Appended, Store, StoreLocation};

use crate::args::GlobalOptions;
use crate::data_folder;
use crate::exit::usage;

pub struct CliContext {
    pub log: EventLog,
    pub worker_context: Arc<WorkerContext>,
    /// Those that hold for the process, whatever the repository.
    pub settings: Settings,
    pub json: bool,
}

impl CliContext {
    pub async fn open(environment: Environment, options: GlobalOptions) -> Result<Self> {
        let json = options.json;
        let worker_context = Arc::new(worker_context(environment, options)?);
        let log = open_log(&worker_context.environment).await?;
        let settings = worker_context.operator.settings(&[], None)?;
        Ok(Self { log, worker_context, settings, json })
    }

    pub fn store(&self) -> &Store {
        self.log.store()
    }

    pub fn hosts(&self) -> WebUrls {
        WebUrls::of(&self.worker_context.environment)
    }

    pub fn repo(&self, text: &str) -> Result<RepoId> {
        Ok(RepoId::new(RepoAddress::parse(text, &self.hosts())?.to_string()))
    }

    /// Also takes a repository that the log knows, but whose folder is not here.
    pub async fn known_repo(&self, text: &str) -> Result<RepoId> {
        let known = self.store().repos().await?.into_iter().find(|repo| repo.id.as_str() == text);
        known.map_or_else(|| self.repo(text), |repo| Ok(repo.id))
    }

    /// Records a decision of the person at the terminal.
    pub async fn decide(&self, command: Command) -> Result<Appended> {
        Ok(self.log.execute(AppendRequest::new(&person(), [command])).await?)
    }
}

pub async fn open_log(environment: &Environment) -> Result<EventLog> {
    let bus: Arc<dyn Bus> = match (&environment.amqp_url, &environment.database_url) {
        (None, _) => Arc::new(LocalBus::default()),
        (Some(url), Some(_)) => Arc::new(RabbitBus::new(url.clone()).map_err(usage)?),
        (Some(_), None) => {
            return Err(usage(
                "HEDGEROW_AMQP_URL is set, but a fleet also needs HEDGEROW_DATABASE_URL",
            ));
        }
    };
    data_folder::prepare(&environment.home, environment.database_url.is_none())?;
    let location = match &environment.database_url {
        Some(url) => StoreLocation::Postgres(url.clone()),
        None => StoreLocation::Sqlite(environment.home.join(data_folder::DATABASE)),
    };
    Ok(EventLog::new(Store::open(&location, environment.redactor()).await?, bus))
}

pub fn worker_context(environment: Environment, options: GlobalOptions) -> Result<WorkerContext> {
    crate::logging::hide_secrets(environment.redactor());
    if let Some(advice) = environment.retired_variables() {
        crate::logging::tell(format!("warning: {advice}"));
    }
    let GlobalOptions { config, model, no_sandbox, action_review, review_strictness, .. } = options;
    let flags = SettingsFlags { config, model, no_sandbox, action_review, review_strictness };
    let operator = OperatorSettings::load(&environment, flags)?;
    Ok(WorkerContext::new(environment, operator))
}

pub fn person() -> String {
    let name = ["USER", "LOGNAME"].into_iter().find_map(|variable| std::env::var(variable).ok());
    hedgerow_formats::one_line(
        &name.filter(|name| !name.is_empty()).unwrap_or("the operator".to_owned()),
        64,
    )
}

//! Opens the event log and the settings that the environment names.

use std::sync::Arc;

use hedgerow_bus::{Bus, LocalBus, RabbitBus};
use hedgerow_context::WorkerContext;
use hedgerow_domain::{Command, RepoId, Task};
use hedgerow_forge::{RepoAddress, WebUrls, organisation_id};
use hedgerow_runtime::EventLog;
use hedgerow_settings::{Environment, OperatorSettings, Settings};
use hedgerow_store::{AppendRequest, Appended, ListedTask, Store, StoreLocation};
use hedgerow_views::lookup;

use crate::args::GlobalOptions;
use crate::data_folder;
use crate::error::{CommandError, Result};

/// What most commands need: the event log, the settings and the output format.
pub struct CliContext {
    pub log: EventLog,
    pub worker_context: Arc<WorkerContext>,
    /// The process's settings, without those of any repository.
    pub settings: Settings,
    pub json: bool,
}

impl CliContext {
    pub async fn open(environment: Environment, options: &GlobalOptions) -> Result<Self> {
        let worker_context = Arc::new(worker_context(environment, options)?);
        let log = open_log(&worker_context.environment).await?;
        let settings = worker_context.operator.settings(&[], None)?;
        Ok(Self { log, worker_context, settings, json: options.json })
    }

    pub fn store(&self) -> &Store {
        self.log.store()
    }

    pub fn web_urls(&self) -> WebUrls {
        WebUrls::of(&self.worker_context.environment)
    }

    /// Parses a repository's address. A local folder must exist.
    pub fn repo(&self, text: &str) -> Result<RepoId> {
        if let Some(organisation) = self.organisation(text)? {
            return Err(CommandError::usage(format!(
                "{organisation} is a whole organisation, and this takes one repository"
            )));
        }
        Ok(RepoId::new(RepoAddress::parse(text, &self.web_urls())?.to_string()))
    }

    /// Parses `FORGE:OWNER/*`. `None` if the text is not meant as that.
    pub fn organisation(&self, text: &str) -> Result<Option<RepoId>> {
        Ok(organisation_id(text, &self.web_urls())?)
    }

    /// Like `repo`, but gives the log's id for a repository that was renamed to this address.
    pub async fn repo_at(&self, text: &str) -> Result<RepoId> {
        Ok(self.store().repo_at(&self.repo(text)?).await?)
    }

    /// Like `repo_at`, but also accepts a repository that is in the log and whose folder is missing.
    pub async fn known_repo(&self, text: &str) -> Result<RepoId> {
        let known = self.store().repo_ids().await?.into_iter().find(|id| id.as_str() == text);
        Ok(self.store().repo_at(&known.map_or_else(|| self.repo(text), Ok)?).await?)
    }

    /// Finds the task that `text` names, even if this version cannot read its events.
    pub async fn find_task(&self, text: &str) -> Result<ListedTask> {
        Ok(lookup::find(self.store(), &self.web_urls(), text).await?)
    }

    /// Finds the task that `text` names, which must be readable.
    pub async fn task(&self, text: &str) -> Result<Task> {
        let found = self.find_task(text).await?;
        found.map_err(|task| CommandError::failure(format!("{}: {}", task.name, task.reason)))
    }

    /// Executes a command, with the user as its actor.
    pub async fn decide(&self, command: Command) -> Result<Appended> {
        Ok(self.log.execute(AppendRequest::new(&user_name(), [command])).await?)
    }
}

pub async fn open_log(environment: &Environment) -> Result<EventLog> {
    let bus: Arc<dyn Bus> = match (&environment.amqp_url, &environment.database_url) {
        (None, _) => Arc::new(LocalBus::default()),
        (Some(url), Some(_)) => Arc::new(RabbitBus::new(url.clone()).map_err(CommandError::usage)?),
        (Some(_), None) => {
            return Err(CommandError::usage(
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

pub fn worker_context(environment: Environment, options: &GlobalOptions) -> Result<WorkerContext> {
    crate::logging::hide_secrets(environment.redactor());
    if let Some(warning) = environment.retired_variables() {
        crate::logging::warn(warning);
    }
    let operator = OperatorSettings::load(&environment, options.flags())?;
    Ok(WorkerContext::new(environment, operator))
}

/// The user's name, for the actor of an event.
pub fn user_name() -> String {
    let name = ["USER", "LOGNAME"].into_iter().find_map(|variable| std::env::var(variable).ok());
    hedgerow_formats::one_line(
        &name.filter(|name| !name.is_empty()).unwrap_or("the operator".to_owned()),
        64,
    )
}

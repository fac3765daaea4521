//! Resolves an external agent and its model access from the settings, and prepares its folders.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use hedgerow_agent::Vetter;
use hedgerow_context::{BuildSlot, RepoContext, Result, WorkerContext, model_options};
use hedgerow_domain::WaitCause;
use hedgerow_engines::{
    AgentProgram, CommandEngine, EngineEnv, EngineSession, ModelAccess, ModelProvider,
    ProgramProfile, programs,
};
use hedgerow_model::{ANTHROPIC_URL, ModelOptions, Relay};
use hedgerow_runtime::JobExit;
use hedgerow_sandbox::Confinement;
use hedgerow_settings::{EngineName, ModelRole, Settings};

/// The download caches of pip, uv, npm and Go, relative to the project's home folder.
const DOWNLOADS: [&str; 4] = [".cache", ".local", ".npm", "go"];

/// `None` for the built-in agent and the `command` engine.
pub(crate) fn profile(engine: EngineName) -> Option<ProgramProfile> {
    match engine {
        EngineName::ClaudeCode => Some(programs::claude::PROFILE),
        EngineName::Codex => Some(programs::codex::PROFILE),
        EngineName::Command | EngineName::Agent => None,
    }
}

pub(crate) struct ExternalAgent {
    pub program: Box<dyn AgentProgram>,
    pub model: Option<String>,
    pub access: ModelAccess,
    pub options: ModelOptions,
}

impl ExternalAgent {
    /// `None` if the program needs a model and no key or URL is set.
    pub fn of(
        worker: &WorkerContext,
        settings: &Settings,
        role: ModelRole,
    ) -> Result<Option<Self>> {
        let (engine, command) = settings.engine(role);
        let (model, environment) = (settings.models.for_role(role), &worker.environment);
        let wrong = |reason: String| JobExit::wait(WaitCause::Settings, reason);
        let (endpoints, mut options) = (worker.endpoints(), model_options(settings, role));
        if engine == EngineName::Command {
            (options.effort, options.reply_tokens) = (None, None);
        }
        let proxy = |relay: Relay| {
            ModelAccess::Proxy(
                relay.with_options(options.clone()).also_allow(settings.models.named()),
            )
        };
        let relay = |name| Relay::new(name, &endpoints).map(proxy);
        let key = if role == ModelRole::Reviewer { "reviewer" } else { "gardener" };
        let Some(profile) = profile(engine) else {
            let unset =
                || wrong(format!("The command engine needs a shell line: set {key}.command."));
            let program = Box::new(CommandEngine(command.ok_or_else(unset)?.to_owned()));
            let access = model.map_or(Ok(ModelAccess::None), relay)?;
            return Ok(Some(Self { program, model: model.map(str::to_owned), access, options }));
        };
        let provider = profile.provider.as_str();
        let variables = match profile.provider {
            ModelProvider::Anthropic => &environment.anthropic,
            ModelProvider::OpenAi => &environment.openai,
        };
        if let Some(name) = model.filter(|name| !name.to_ascii_lowercase().starts_with(provider)) {
            let engine = engine.as_str();
            Err(wrong(format!(
                "The {engine} engine cannot use {name}. Set models.{key} to {provider}/NAME."
            )))?;
        }
        let access = match &environment.claude_oauth_token {
            Some(token) if profile.takes_subscription => ModelAccess::Subscription {
                token: token.clone(),
                provider: match &variables.base_url {
                    Some(url) => url.clone(),
                    None => ANTHROPIC_URL.parse().map_err(JobExit::crash)?,
                },
            },
            _ if variables.api_key.is_none() && variables.base_url.is_none() => return Ok(None),
            _ => match model {
                Some(name) => relay(name)?,
                None => proxy(Relay::for_first_requested_model(provider, &endpoints)?),
            },
        };
        let program = profile.find(command)?;
        Ok(Some(Self { program, model: model.map(str::to_owned), access, options }))
    }

    pub fn name(&self) -> String {
        let program = self.program.name();
        self.model.as_ref().map_or(program.to_owned(), |model| format!("{program} with {model}"))
    }

    pub async fn open(
        mut self,
        context: &RepoContext,
        slot: &BuildSlot<'_>,
        role: ModelRole,
        vetter: Option<Vetter>,
    ) -> Result<EngineSession> {
        if let ModelAccess::Proxy(relay) = &mut self.access {
            relay.mask_with(context.repository_redactor().await?);
        }
        let (dir, limits) = (slot.project.dir().to_owned(), &context.settings.limits);
        let (may_write, mut env) = (role == ModelRole::Gardener, slot.project.env());
        let project_home =
            env.iter().find(|(name, _)| name == "HOME").map(|(_, path)| PathBuf::from(path));
        let project_home =
            project_home.ok_or_else(|| JobExit::crash("the project has no home folder"))?;
        let (home, prompt_dir) = (slot.agent_dir().join("home"), dir.with_file_name("briefing"));
        prepare_folders(&home, &prompt_dir, may_write.then_some(&project_home)).map_err(
            |error| {
                JobExit::crash(format!(
                    "cannot make the engine's home in {}: {error}",
                    home.display()
                ))
            },
        )?;
        let (runner, timeout) = if may_write {
            (slot.project.runner().clone(), limits.work_timeout)
        } else {
            env = vec![("TMPDIR".to_owned(), home.join("tmp").to_string_lossy().into_owned())];
            let (write, read) = (vec![home.clone()], vec![dir.clone()]);
            let confinement = Confinement { write, read, ..Confinement::default() };
            (context.runner(confinement)?, limits.review_timeout)
        };
        let egress = slot.project.egress().clone();
        let options = self.options;
        let engine_env = EngineEnv {
            runner,
            egress,
            dir,
            home,
            prompt_dir,
            env,
            may_write,
            vetter,
            timeout,
            options,
        };
        Ok(EngineSession::open(self.program, self.model, self.access, engine_env).await?)
    }
}

/// Empties the home and prompt folders, and links the project's download caches into the home.
pub(crate) fn prepare_folders(
    home: &Path,
    prompt_dir: &Path,
    project_home: Option<&PathBuf>,
) -> io::Result<()> {
    for folder in [home, prompt_dir] {
        match std::fs::remove_dir_all(folder) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => std::fs::create_dir(folder)?,
        }
    }
    for name in DOWNLOADS {
        if let Some(downloads) = project_home.map(|usual| usual.join(name)).filter(|it| it.exists())
        {
            std::os::unix::fs::symlink(downloads, home.join(name))?;
        }
    }
    std::fs::create_dir(home.join("tmp"))
}

//! Tries a role's external agent for `doctor`, in the sandbox, with no repository and no task.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use hedgerow_agent::{AgentError, AgentHooks, Exchange, Halt};
use hedgerow_context::{Result, WorkerContext};
use hedgerow_domain::WaitCause;
use hedgerow_engines::{EngineEnv, EngineError, EngineSession, Transcript};
use hedgerow_runtime::JobExit;
use hedgerow_sandbox::{CommandSpec, Confinement, Runner};
use hedgerow_settings::{ModelRole, Settings};

use crate::external_agent::{ExternalAgent, prepare_folders, profile};

const TIMEOUT: Duration = Duration::from_mins(5);
/// A program may make small calls of its own before it answers.
const MAX_CALLS: u32 = 4;

/// What was found out about an engine that can run.
pub struct EngineProbe {
    pub detail: String,
    pub is_outdated: bool,
}

/// Gets the version of `claude` or `codex`, and one short answer from it. The operator's own command
/// may do anything, so its program is only looked for. `folder` must be empty.
pub async fn probe_engine(
    worker: &WorkerContext,
    settings: &Settings,
    role: ModelRole,
    folder: &Path,
) -> Result<EngineProbe> {
    let (engine, command) = settings.engine(role);
    let [dir, home, prompt_dir] = ["work", "home", "briefing"].map(|name| folder.join(name));
    let made = std::fs::create_dir(&dir).and_then(|()| prepare_folders(&home, &prompt_dir, None));
    made.map_err(|error| JobExit::crash(format!("cannot write in {}: {error}", folder.display())))?;
    let (write, read) = (vec![home.clone()], vec![dir.clone()]);
    let runner = worker.runner(settings, Confinement { write, read, ..Confinement::default() })?;
    let agent = ExternalAgent::of(worker, settings, role)?;
    let Some(profile) = profile(engine) else {
        return find_program(&runner, command.unwrap_or_default(), &dir).await;
    };

    let asked = profile.version_command(command)?.dir(&dir).env("HOME", &home).timeout(TIMEOUT);
    let version = profile.version_in(&runner.run(asked).await.map_err(EngineError::from)?)?;
    let agent = agent.ok_or_else(|| {
        let (engine, needs) = (engine.as_str(), profile.required_variables());
        JobExit::wait(WaitCause::NoModel, format!("The {engine} engine needs {needs}."))
    })?;
    let name = agent.name();
    let environment = EngineEnv {
        runner,
        egress: worker.default_egress(),
        env: vec![("TMPDIR".to_owned(), home.join("tmp").to_string_lossy().into_owned())],
        dir,
        home,
        prompt_dir,
        may_write: role == ModelRole::Gardener,
        vetter: None,
        timeout: TIMEOUT,
        options: agent.options,
    };
    let mut session =
        EngineSession::open(agent.program, agent.model, agent.access, environment).await?;
    let mut transcript = Transcript::default();
    transcript.push_user("Reply with the word OK, and use no tool.".to_owned());
    match session
        .answer("This is a test of the connection.", &transcript, &FewCalls::default())
        .await
    {
        Ok(answer) => _ = answer?,
        Err(AgentError::Model(error)) => return Err(error.into()),
        Err(_) => Err(JobExit::escalate(format!("{name} had no answer after {MAX_CALLS} calls.")))?,
    }
    let advice = profile.upgrade_advice(&version);
    let mut detail = format!("{name} answered; its version is {version}");
    detail.extend(advice.iter().map(|advice| format!(". {advice}")));
    Ok(EngineProbe { detail, is_outdated: advice.is_some() })
}

async fn find_program(runner: &Runner, line: &str, dir: &Path) -> Result<EngineProbe> {
    let is_plain = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c));
    let program = line.split_whitespace().next().filter(is_plain);
    let (test, detail) = match program {
        // A script that the sandbox hides can be found, but not read.
        Some(path) if path.starts_with('/') => {
            (format!("test -x {path} && head -c 1 {path}"), format!("`{path}` can be run"))
        }
        Some(name) if !name.contains('/') => {
            (format!("command -v -- {name}"), format!("`{name}` is installed"))
        }
        _ => ("true".to_owned(), "the command was not tried: it needs a task".to_owned()),
    };
    let test = CommandSpec::shell(&test).dir(dir).timeout(TIMEOUT);
    if !runner.run(test).await.map_err(EngineError::from)?.success() {
        Err(EngineError::Missing(format!(
            "The command engine cannot run `{}`. Install it, and name its folder in sandbox.read.",
            program.unwrap_or(line)
        )))?;
    }
    Ok(EngineProbe { detail, is_outdated: false })
}

#[derive(Default)]
struct FewCalls(AtomicU32);

#[async_trait]
impl AgentHooks for FewCalls {
    async fn before_call(&self, _: u64) -> std::result::Result<(), Halt> {
        Err(Halt)
    }

    async fn after_call(&self, _: &Exchange) -> std::result::Result<(), Halt> {
        Err(Halt)
    }

    async fn before_external_call(&self, _: &str, _: u64) -> std::result::Result<(), Halt> {
        if self.0.fetch_add(1, Ordering::Relaxed) < MAX_CALLS { Ok(()) } else { Err(Halt) }
    }
}

//! One hedgerow installation, with the repository that it maintains.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use hedgerow_testkit::model::{Answer, ModelServer};
use hedgerow_testkit::servers;
use serde_json::json;
use tempfile::TempDir;

use super::process::{CliOutput, Process};
use super::{BROKEN, ModelRequest, PROGRAM, Repo, Script, TASK, Value, eventually, fixes, passes};

const ROLES: [&str; 4] = ["auditor", "gardener", "reviewer", "cleanup"];

/// How hedgerow runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Deployment {
    /// One process, on SQLite.
    Embedded,
    /// One worker for each role, on PostgreSQL and RabbitMQ.
    Fleet,
}

/// A scenario's scratch folder, repository, settings, model and running processes.
pub struct TestEnv {
    /// The first field, so that the processes are killed before their folders are removed.
    pub processes: Vec<Process>,
    pub repo: Repo,
    /// The repository's address, as given to hedgerow.
    pub address: String,
    pub vars: BTreeMap<String, String>,
    model: Option<ModelServer>,
    deployment: Deployment,
    /// The operator's config.toml, as dotted keys.
    settings: BTreeMap<String, String>,
    started: Cell<u32>,
    folder: TempDir,
}

impl TestEnv {
    /// A shell library whose `add` subtracts, a check that notices, and a task to fix it.
    pub fn new(deployment: Deployment) -> Self {
        let env = Self::empty(deployment);
        env.repo.commit(&[
            ("add.sh", BROKEN),
            (
                "check.sh",
                ". ./add.sh\n[ \"$(add 2 3)\" = 5 ] || { echo 'error: 2 + 3 is not 5'; exit 1; }\n",
            ),
            ("hedgerow.toml", "checks = ['sh check.sh']\naudit.detectors = []\n"),
            (TASK, "# Fix add\n\n## Acceptance criteria\n- add returns the sum\n"),
        ]);
        env
    }

    pub fn embedded() -> Self {
        Self::new(Deployment::Embedded)
    }

    /// One process, with a gardener that fixes the task and a reviewer that passes it.
    pub fn succeeding() -> Self {
        Self::embedded().with_models(fixes, passes)
    }

    /// A repository with no commits.
    pub fn empty(deployment: Deployment) -> Self {
        let folder = tempfile::Builder::new().prefix("garden-").tempdir().unwrap();
        let repo = Repo::init(&folder.path().join("project"));
        let inherited = ["PATH", "HOME", "RUSTUP_HOME", "CARGO_HOME", "PYENV_ROOT"].into_iter();
        let mut vars: BTreeMap<_, _> = inherited
            .filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)))
            .collect();
        vars.insert("GIT_CONFIG_GLOBAL".into(), "/dev/null".into());
        vars.insert("HEDGEROW_OSV_URL".into(), hedgerow_testkit::closed_url());
        if deployment == Deployment::Fleet {
            let runtime = super::runtime();
            vars.insert("HEDGEROW_DATABASE_URL".into(), runtime.block_on(servers::postgres_url()));
            vars.insert("HEDGEROW_AMQP_URL".into(), runtime.block_on(servers::amqp_url()));
        }
        let (address, started) = (repo.dir.display().to_string(), Cell::new(0));
        let settings = BTreeMap::new();
        Self {
            processes: vec![],
            repo,
            address,
            vars,
            model: None,
            deployment,
            settings,
            started,
            folder,
        }
        // The sources of work run the checks again and again, and some ask a registry. A scenario
        // that wants one names it in `audit.detectors`.
        .set("audit.skip", "['upgrades', 'workarounds', 'typos', 'flaky', 'bugs']")
    }

    /// Sets a key in the operator's config.toml. `value` is TOML.
    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.settings.insert(key.to_owned(), value.to_owned());
        let lines = self.settings.iter().map(|(key, value)| format!("{key} = {value}\n"));
        std::fs::write(self.path("config.toml"), lines.collect::<String>()).unwrap();
        self
    }

    pub fn with_var(mut self, name: &str, value: &str) -> Self {
        self.vars.insert(name.to_owned(), value.to_owned());
        self
    }

    /// One script answers for every role. Requests name their role as their model. The script does
    /// not see `doctor`'s tool call.
    pub fn with_script(mut self, script: impl Script) -> Self {
        let model = ModelServer::start(move |request| match request.tools.first() {
            Some(tool) if tool == "test_connection" => Answer::call(tool, json!({"word": "hedge"})),
            _ => script(request),
        });
        self.vars.extend(model.env());
        self.model = Some(model);
        self.set("models.gardener", "'anthropic/gardener'")
            .set("models.reviewer", "'openai/reviewer'")
    }

    pub fn with_models(self, gardener: impl Script, reviewer: impl Script) -> Self {
        self.with_script(move |request| {
            if request.model == "reviewer" { reviewer(request) } else { gardener(request) }
        })
    }

    /// Makes the gardener an external agent that runs this shell command.
    pub fn with_gardener_command(self, command: &str) -> Self {
        let command = Value::from(command).to_string();
        self.set("gardener.engine", "'command'").set("gardener.command", &command)
    }

    /// The server that `with_script` or `with_models` started.
    pub fn model(&self) -> &ModelServer {
        self.model.as_ref().unwrap()
    }

    /// The number of requests to all models.
    pub fn model_calls(&self) -> usize {
        self.model().requests().len()
    }

    /// The requests to the model of that name.
    pub fn requests_to(&self, model: &str) -> Vec<ModelRequest> {
        let server = self.model();
        assert_eq!(server.invalid(), Vec::<String>::new());
        server.requests().into_iter().filter(|request| request.model == model).collect()
    }

    pub fn calls_to(&self, model: &str) -> usize {
        self.requests_to(model).len()
    }

    pub fn wait_for_a_hung_call(&self) {
        super::until("a model call hangs", || self.model().hanging() > 0);
    }

    /// A path in the scenario's scratch folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// On SQLite, this loses the event log too.
    pub fn delete_data_folder(&self) {
        std::fs::remove_dir_all(self.path("home")).unwrap();
    }

    /// A command for any program, with hedgerow's working directory and variables.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.repo.dir).env_clear().envs(&self.vars).stdin(Stdio::null());
        command.env("HEDGEROW_HOME", self.path("home"));
        command.env("HEDGEROW_CONFIG", self.path("config.toml"));
        command
    }

    fn launch(&self, home: &str, arguments: &[&str], input: &[u8]) -> Process {
        let mut command = self.command(PROGRAM);
        command.args(arguments).env("HEDGEROW_HOME", self.path(home));
        let number = self.started.replace(self.started.get() + 1);
        Process::start(command, self.path(&format!("{number}-{}", arguments[0])), input)
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        self.launch("home", arguments, b"")
    }

    #[track_caller]
    pub fn cli(&self, arguments: &[&str]) -> CliOutput {
        self.spawn(arguments).finish()
    }

    #[track_caller]
    pub fn cli_with_input(&self, arguments: &[&str], input: &[u8]) -> CliOutput {
        self.launch("home", arguments, input).finish()
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.cli(&[arguments, &["--json"]].concat()).exits(0).json()
    }

    /// Runs `hedgerow run` until it exits.
    #[track_caller]
    pub fn run(&self) -> CliOutput {
        self.cli(&["run", &self.address])
    }

    /// Starts hedgerow in the background. Each worker of a fleet gets a new data folder.
    pub fn start(mut self) -> Self {
        if !self.settings.contains_key("fleet.poll") {
            self = self.set("fleet.poll", "'1s'");
        }
        if self.deployment == Deployment::Embedded {
            self.processes.push(self.spawn(&["run", &self.address, "--watch"]));
            return self;
        }
        for role in ROLES {
            let home = format!("{role}-{}", self.started.get());
            self.processes.push(self.launch(&home, &["worker", role], b""));
        }
        self.cli(&["repo", "add", &self.address]).exits(0);
        self
    }

    /// Kills every process with SIGKILL.
    pub fn kill(mut self) -> Self {
        self.processes.clear();
        self
    }

    #[track_caller]
    pub fn task(&self, name: &str) -> Value {
        self.json(&["show", name])
    }

    #[track_caller]
    pub fn wait_until(&self, name: &str, condition: impl Fn(&Value) -> bool) -> Value {
        eventually(|| {
            let shown = self.cli(&["show", name, "--json"]);
            let task = (shown.code == 0).then(|| shown.json()).filter(&condition);
            task.ok_or(shown.stdout + &shown.stderr)
        })
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str, state: &str) -> Value {
        // An escalated task goes no further by itself, so there is no point in waiting.
        let task =
            self.wait_until(name, |task| task["state"] == state || task["state"] == "escalated");
        assert_eq!(task["state"], state, "{task:#}");
        task
    }

    pub fn count_events(&self, name: &str, event_type: &str) -> usize {
        let log = self.json(&["log", name]);
        log.as_array().unwrap().iter().filter(|event| event["type"] == event_type).count()
    }
}

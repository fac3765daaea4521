//! One hedgerow, of either size, with the repository that it tends.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use hedgerow_testkit::model::ModelServer;
use hedgerow_testkit::servers;
use tempfile::TempDir;

use super::process::{CliOutput, Process};
use super::{Answer, BROKEN, ModelRequest, PROGRAM, Repo, TASK, Value, eventually};

const ROLES: [&str; 4] = ["auditor", "gardener", "reviewer", "cleanup"];

#[derive(Clone, Copy, PartialEq)]
pub enum Deployment {
    Embedded,
    Fleet,
}

pub struct TestEnv {
    /// First, so that they end before their folders go.
    pub processes: Vec<Process>,
    pub repo: Repo,
    /// What hedgerow is told to tend.
    pub address: String,
    pub vars: BTreeMap<String, String>,
    pub model: Option<ModelServer>,
    size: Deployment,
    /// The operator's file, as dotted keys.
    settings: BTreeMap<String, String>,
    started: Cell<u32>,
    folder: TempDir,
}

impl TestEnv {
    /// A shell library whose `add` subtracts, a check that notices, and a task to mend it.
    pub fn new(size: Deployment) -> Self {
        let env = Self::empty(size);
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

    /// A repository with no commits.
    pub fn empty(size: Deployment) -> Self {
        let folder = tempfile::Builder::new().prefix("garden-").tempdir().unwrap();
        let repo = Repo::init(&folder.path().join("project"));
        let inherited = ["PATH", "HOME", "RUSTUP_HOME", "CARGO_HOME", "PYENV_ROOT"].into_iter();
        let mut vars: BTreeMap<_, _> = inherited
            .filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)))
            .collect();
        vars.insert("GIT_CONFIG_GLOBAL".into(), "/dev/null".into());
        if size == Deployment::Fleet {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            vars.insert("HEDGEROW_DATABASE_URL".into(), runtime.block_on(servers::postgres_url()));
            vars.insert("HEDGEROW_AMQP_URL".into(), runtime.block_on(servers::amqp_url()));
        }
        let (address, started) = (repo.dir.display().to_string(), Cell::new(0));
        let settings = BTreeMap::new();
        std::fs::write(folder.path().join("config.toml"), "").unwrap();
        Self {
            processes: vec![],
            repo,
            address,
            vars,
            model: None,
            size,
            settings,
            started,
            folder,
        }
    }

    /// Sets a key of the operator's file. `value` is TOML.
    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.settings.insert(key.to_owned(), value.to_owned());
        let lines = self.settings.iter().map(|(key, value)| format!("{key} = {value}\n"));
        std::fs::write(self.path("config.toml"), lines.collect::<String>()).unwrap();
        self
    }

    /// One script answers for every role. Requests name their role as their model.
    pub fn with_script(
        mut self,
        script: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let model = ModelServer::start(script);
        self.vars.extend(model.env());
        self.model = Some(model);
        self.set("models.gardener", "'anthropic/gardener'")
            .set("models.reviewer", "'openai/reviewer'")
    }

    pub fn with_models(
        self,
        gardener: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static,
        reviewer: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static,
    ) -> Self {
        self.with_script(
            move |seen| if seen.model == "reviewer" { reviewer(seen) } else { gardener(seen) },
        )
    }

    /// What the model of that name was sent.
    pub fn requests_to(&self, model: &str) -> Vec<ModelRequest> {
        let server = self.model.as_ref().unwrap();
        assert_eq!(server.invalid(), Vec::<String>::new());
        server.requests().into_iter().filter(|seen| seen.model == model).collect()
    }

    pub fn wait_for_a_hung_call(&self) {
        super::until("a model call hangs", || self.model.as_ref().unwrap().hanging() > 0);
    }

    /// In the scenario's scratch folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Any program, in the folder and with the variables that hedgerow gets.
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

    /// `hedgerow run`, to its end.
    #[track_caller]
    pub fn run(&self) -> CliOutput {
        self.cli(&["run", &self.address])
    }

    /// Leaves hedgerow running. A fleet's workers share no folder, and each start has new ones.
    pub fn start(mut self) -> Self {
        if !self.settings.contains_key("fleet.poll") {
            self = self.set("fleet.poll", "'1s'");
        }
        if self.size == Deployment::Embedded {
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

    /// `kill -9`, for every process.
    pub fn kill(mut self) -> Self {
        self.processes.clear();
        self
    }

    #[track_caller]
    pub fn task(&self, name: &str) -> Value {
        self.json(&["show", name])
    }

    #[track_caller]
    pub fn wait_until(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(|| {
            let shown = self.cli(&["show", name, "--json"]);
            let task = (shown.code == 0).then(|| shown.json()).filter(&holds);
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

//! A worker for each role and the webhook server, on a PostgreSQL and a RabbitMQ of their own.

use std::time::Duration;

use hedgerow_testkit::servers::OwnServer;
use jiff::Timestamp;
use rustix::process::Signal;
use sqlx::PgPool;
use tokio::runtime::Runtime;

use crate::harness::{Process, TestEnv, cpu_time, resident_megabytes, runtime, until};
use crate::webhooks::SECRET;

const COMMANDS: [&[&str]; 5] = [
    &["worker", "auditor"],
    &["worker", "gardener"],
    &["worker", "reviewer"],
    &["worker", "cleanup"],
    &["serve", "--listen", "127.0.0.1:0"],
];

/// The hedgerow that the benchmark measures.
pub struct Installation {
    processes: Vec<Process>,
    pub database: PgPool,
    pub runtime: Runtime,
    servers: [OwnServer; 2],
    program: String,
    /// The settings that every start has.
    settings: String,
    env: TestEnv,
}

impl Installation {
    pub fn new(program: &str, env: TestEnv) -> Self {
        let mut servers = [OwnServer::postgres(), OwnServer::rabbitmq()];
        servers.iter_mut().for_each(OwnServer::start);
        let env = env
            .with_var("HEDGEROW_DATABASE_URL", &servers[0].url)
            .with_var("HEDGEROW_AMQP_URL", &servers[1].url)
            .with_var("HEDGEROW_WEBHOOK_SECRET", SECRET);
        let (runtime, program) = (runtime(), program.to_owned());
        let database = runtime.block_on(PgPool::connect(&servers[0].url)).unwrap();
        let settings = std::fs::read_to_string(env.path("config.toml")).unwrap();
        Self { processes: Vec::new(), database, runtime, servers, program, settings, env }
    }

    fn launch(&self, arguments: &[&str]) -> Process {
        let (name, mut command) =
            (arguments[..2.min(arguments.len())].concat(), self.env.command(&self.program));
        command.args(arguments).env("HEDGEROW_HOME", self.env.path(&format!("home-{name}")));
        Process::start(command, self.env.path(&name), b"")
    }

    pub fn cli(&self, arguments: &[&str]) {
        self.launch(arguments).finish().exits(0);
    }

    /// Stops the processes if they are running, and starts them with these lines of settings.
    pub fn start(&mut self, settings: &str) {
        self.stop();
        std::fs::write(self.env.path("config.toml"), format!("{}{settings}", self.settings))
            .unwrap();
        self.processes = COMMANDS.map(|arguments| self.launch(arguments)).into();
    }

    pub fn stop(&mut self) {
        self.processes.iter().for_each(|process| process.signal(Signal::TERM));
        self.processes.drain(..).for_each(|process| drop(process.finish()));
    }

    pub fn webhook_url(&self) -> String {
        self.processes[4].wait_for_line("listening on ") + "/webhooks/github"
    }

    /// Since the last start: hedgerow's, with the programs that it ran. Then the two servers'.
    pub fn cpu_times(&self) -> [Duration; 2] {
        let own = Vec::from_iter(self.processes.iter().map(Process::id));
        [cpu_time(&own), cpu_time(&self.servers.each_ref().map(OwnServer::id))]
    }

    pub fn memory(&self) -> String {
        let each = COMMANDS.iter().zip(&self.processes).map(|(arguments, process)| {
            let name = arguments[usize::from(arguments[0] == "worker")];
            format!("{name} {:.1}", resident_megabytes(process.id()))
        });
        Vec::from_iter(each).join(", ")
    }

    /// Makes the organisation's job due, and waits until it has run.
    pub fn list_now(&self) {
        let due = "UPDATE jobs SET due_ms = 0, announce_ms = 0
            WHERE stream LIKE 'org:%' AND holder IS NULL";
        self.runtime.block_on(sqlx::query(due).execute(&self.database)).unwrap();
        let resting = "SELECT count(*) FROM jobs
            WHERE stream LIKE 'org:%' AND holder IS NULL AND due_ms > 0";
        until("the organisation is listed", || self.count(resting) == 1);
    }

    pub fn count(&self, query: &'static str) -> usize {
        let count = sqlx::query_scalar::<_, i64>(query).fetch_one(&self.database);
        self.runtime.block_on(count).unwrap() as usize
    }

    pub fn ready_tasks(&self) -> usize {
        self.count("SELECT count(*) FROM streams WHERE status = 'ready'")
    }

    /// How many repositories have had a full poll since then, and need no other.
    pub fn polled_since(&self, start: Timestamp) -> usize {
        let query = "SELECT count(*) FROM polls WHERE (last_poll::json ->> 'is_settled')::bool
            AND (last_poll::json ->> 'at')::timestamptz > $1::timestamptz";
        let count = sqlx::query_scalar::<_, i64>(query).bind(start.to_string());
        self.runtime.block_on(count.fetch_one(&self.database)).unwrap() as usize
    }

    /// Whether no task has a job.
    pub fn is_at_rest(&self) -> bool {
        self.count("SELECT count(*) FROM jobs WHERE stream LIKE 'task:%'") == 0
    }
}

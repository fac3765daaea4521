//! A server that belongs to one test, through `tests/servers/own`.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use url::Url;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../servers/own");

/// It has its makers' defaults, so PostgreSQL syncs to disk. It is not running until `start`, and
/// is removed when dropped.
pub struct OwnServer {
    pub url: String,
    script: Child,
    answers: BufReader<ChildStdout>,
}

pub struct Tls {
    /// The file of the CA that signed the server's certificate, which is for `localhost` alone.
    pub authority: PathBuf,
    pub port: u16,
}

impl OwnServer {
    pub fn postgres() -> Self {
        Self::prepare(&["postgres"])
    }

    pub fn rabbitmq() -> Self {
        Self::prepare(&["rabbitmq"])
    }

    /// In front of the database at `url`.
    pub fn pgbouncer(url: &str) -> Self {
        let behind = Url::parse(url).expect("a URL");
        let mut pooler = Self::prepare(&["pgbouncer", &behind.port().expect("a port").to_string()]);
        let mut url = Url::parse(&pooler.url).expect("a URL");
        url.set_path(behind.path());
        pooler.url = url.into();
        pooler
    }

    fn prepare(arguments: &[&str]) -> Self {
        let mut command = Command::new(SCRIPT);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut script = command.spawn().expect("the script starts");
        let answers = BufReader::new(script.stdout.take().expect("its output"));
        let mut server = Self { url: String::new(), script, answers };
        server.url = server.answer("prepare");
        server
    }

    /// Adds a line to its settings file, for the next start.
    pub fn set(&mut self, line: &str) -> &mut Self {
        self.order(&format!("set {line}"));
        self
    }

    /// From the next start. PostgreSQL then takes no other connection.
    pub fn serve_tls(&mut self) -> Tls {
        let answer = self.order("tls");
        let (authority, port) = answer.rsplit_once(' ').expect("a file and a port");
        Tls { authority: authority.into(), port: port.parse().expect("a port") }
    }

    /// Moves a stopped PostgreSQL's tables, but not its write-ahead log.
    pub fn keep_tables_in(&mut self, folder: &Path) {
        self.order(&format!("move {}", folder.display()));
    }

    pub fn start(&mut self) {
        self.order("start");
    }

    /// PostgreSQL's immediate shutdown, and `kill -9` for the others.
    pub fn crash(&mut self) {
        self.order("stop");
    }

    /// Removes all that a stopped RabbitMQ has stored.
    pub fn wipe(&mut self) {
        self.order("wipe");
    }

    fn order(&mut self, order: &str) -> String {
        let input = self.script.stdin.as_mut().expect("its input");
        writeln!(input, "{order}").expect("the script is running");
        self.answer(order)
    }

    fn answer(&mut self, order: &str) -> String {
        let mut line = String::new();
        self.answers.read_line(&mut line).expect("an answer");
        assert!(!line.is_empty(), "{SCRIPT} failed at `{order}`");
        line.trim_end().to_owned()
    }
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.script.wait();
    }
}

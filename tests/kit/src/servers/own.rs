//! A server that belongs to one test, through `tests/servers/own`.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use url::Url;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../servers/own");

/// A PostgreSQL, RabbitMQ or PgBouncer with default settings, so PostgreSQL syncs to disk. It does
/// not run until `start`, and is removed when dropped.
pub struct OwnServer {
    pub url: String,
    script: Child,
    answers: BufReader<ChildStdout>,
}

/// How to reach an [`OwnServer`] over TLS.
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

    /// A pooler in front of the database at `url`.
    pub fn pgbouncer(url: &str) -> Self {
        let database = Url::parse(url).expect("a URL");
        let mut pooler =
            Self::prepare(&["pgbouncer", &database.port().expect("a port").to_string()]);
        let mut url = Url::parse(&pooler.url).expect("a URL");
        url.set_path(database.path());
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

    /// The process that the server descends from.
    pub fn id(&self) -> u32 {
        self.script.id()
    }

    /// Adds a line to its settings file, for the next start.
    pub fn set(&mut self, line: &str) -> &mut Self {
        self.send(&format!("set {line}"));
        self
    }

    /// Enables TLS from the next start. PostgreSQL then refuses plain connections.
    pub fn serve_tls(&mut self) -> Tls {
        let answer = self.send("tls");
        let (authority, port) = answer.rsplit_once(' ').expect("a file and a port");
        Tls { authority: authority.into(), port: port.parse().expect("a port") }
    }

    /// Moves a stopped PostgreSQL's tables, but not its write-ahead log.
    pub fn keep_tables_in(&mut self, folder: &Path) {
        self.send(&format!("move {}", folder.display()));
    }

    pub fn start(&mut self) {
        self.send("start");
    }

    /// PostgreSQL's immediate shutdown, and `kill -9` for the others.
    pub fn crash(&mut self) {
        self.send("stop");
    }

    /// Removes all that a stopped RabbitMQ has stored.
    pub fn wipe(&mut self) {
        self.send("wipe");
    }

    fn send(&mut self, request: &str) -> String {
        let input = self.script.stdin.as_mut().expect("its input");
        writeln!(input, "{request}").expect("the script is running");
        self.answer(request)
    }

    fn answer(&mut self, request: &str) -> String {
        let mut line = String::new();
        self.answers.read_line(&mut line).expect("an answer");
        assert!(!line.is_empty(), "{SCRIPT} failed at `{request}`");
        line.trim_end().to_owned()
    }
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        // `wait` closes the script's input, which makes it stop the server and exit.
        let _ = self.script.wait();
    }
}

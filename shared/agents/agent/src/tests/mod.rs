mod conversation;
mod files;
mod manual;
mod review;

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use hedgerow_model::{Endpoints, Model};
use hedgerow_sandbox::Runner;
use hedgerow_testkit::model::ModelServer;
use tempfile::TempDir;

use crate::{ActionVerdict, AgentHooks, Exchange, Halt, ShellConfig, Tools};

#[derive(Default)]
struct Recorder {
    exchanges: Mutex<Vec<Exchange>>,
    reviews: Mutex<Vec<Exchange>>,
    verdicts: Mutex<Vec<ActionVerdict>>,
    actions: Mutex<Vec<String>>,
    halt_before: bool,
    halt_after: bool,
    halt_at_block: Option<usize>,
}

#[async_trait]
impl AgentHooks for Recorder {
    async fn before_call(&self, estimated_tokens: u64) -> Result<(), Halt> {
        assert!(estimated_tokens > 0);
        if self.halt_before || self.exchanges().len() == 100 { Err(Halt) } else { Ok(()) }
    }

    async fn after_call(&self, exchange: &Exchange) -> Result<(), Halt> {
        let stored = serde_json::to_string(exchange).unwrap();
        self.exchanges.lock().unwrap().push(serde_json::from_str(&stored).unwrap());
        if self.halt_after { Err(Halt) } else { Ok(()) }
    }

    fn before_tool(&self, description: &str) {
        self.actions.lock().unwrap().push(description.into());
    }

    async fn after_review_call(&self, exchange: &Exchange) -> Result<(), Halt> {
        self.reviews.lock().unwrap().push(exchange.clone());
        Ok(())
    }

    async fn after_review(&self, verdict: &ActionVerdict) -> Result<(), Halt> {
        self.verdicts.lock().unwrap().push(verdict.clone());
        if self.halt_at_block == Some(self.blocks().len()) { Err(Halt) } else { Ok(()) }
    }
}

impl Recorder {
    fn exchanges(&self) -> Vec<Exchange> {
        self.exchanges.lock().unwrap().clone()
    }

    fn blocks(&self) -> Vec<ActionVerdict> {
        self.verdicts.lock().unwrap().iter().filter(|v| !v.approved).cloned().collect()
    }
}

fn model(name: &str, server: &ModelServer) -> Model {
    let url = Some(server.base_url());
    let endpoints =
        Endpoints { anthropic_base_url: url.clone(), openai_base_url: url, ..Endpoints::default() };
    Model::new(name, &endpoints).unwrap()
}

/// A scratch folder with the workspace in `root`, so that tests can put files outside it.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(TempDir::new().unwrap());
        fs::create_dir(scratch.path("")).unwrap();
        scratch
    }

    fn path(&self, name: impl AsRef<Path>) -> std::path::PathBuf {
        self.0.path().join("root").join(name)
    }

    fn with(self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn tools(&self) -> Tools {
        self.tools_with_timeout(Duration::from_secs(120))
    }

    fn tools_with_timeout(&self, timeout: Duration) -> Tools {
        let env = vec![("GREETING".into(), "hello".into())];
        let shell = ShellConfig { runner: Runner::default(), env, timeout };
        Tools::full(self.path(""), shell, Arc::new(|path| path.starts_with(".github")))
    }
}

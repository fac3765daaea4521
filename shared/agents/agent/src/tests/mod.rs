mod conversation;
mod files;
mod review;

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hedgerow_model::{Endpoints, Model};
use hedgerow_sandbox::Runner;
use hedgerow_testkit::model::ModelServer;
use tempfile::TempDir;

use crate::{ShellConfig, Tools};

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

use std::path::Path;

use async_trait::async_trait;
use serde_json::Value;

use super::Ecosystem;
use crate::{Failure, Project, files};

pub(super) struct Npm;

#[async_trait]
impl Ecosystem for Npm {
    fn has_manifest(&self, dir: &Path) -> bool {
        dir.join("package.json").is_file()
    }

    fn checks(&self, dir: &Path) -> Vec<String> {
        let manifest: Value =
            serde_json::from_str(&files::text(&dir.join("package.json"))).unwrap_or_default();
        // `npm init` writes a test script that always fails.
        let script = manifest["scripts"]["test"].as_str();
        let real = script.filter(|script| !script.contains("no test specified"));
        real.map(|_| "npm test".to_owned()).into_iter().collect()
    }

    fn env(&self, _cache: &Path) -> Vec<(&'static str, String)> {
        // Without CI, some test runners stay to watch for changes.
        vec![("CI", "true".to_owned()), ("NPM_CONFIG_UPDATE_NOTIFIER", "false".to_owned())]
    }

    async fn setup(&self, project: &Project) -> Result<(), Failure> {
        let locks = ["package-lock.json", "npm-shrinkwrap.json"];
        let locked = locks.iter().any(|name| project.dir().join(name).is_file());
        let install = if locked { "ci" } else { "install --no-package-lock" };
        project.install(&format!("npm {install} --no-audit --no-fund")).await
    }
}

//! The detectors on tiny projects, with real clippy and ruff and no network.

mod clippy;
#[cfg(target_os = "linux")]
mod confined;
mod findings;
mod ruff;

use hedgerow_project::testing::Fixture;

use crate::{Detector, DetectorError, Finding, linters};

trait RunLinter {
    async fn find(&self, name: &str) -> Result<Vec<Finding>, DetectorError>;

    /// Fixes one rule in one file.
    async fn fix(&self, name: &str, rule: &str, path: &str) -> Result<Vec<String>, DetectorError>;
}

impl RunLinter for Fixture {
    async fn find(&self, name: &str) -> Result<Vec<Finding>, DetectorError> {
        linter(name).find(&self.project()).await
    }

    async fn fix(&self, name: &str, rule: &str, path: &str) -> Result<Vec<String>, DetectorError> {
        let mut findings = self.find(name).await.unwrap();
        findings.retain(|finding| finding.rule == rule && finding.path == path);
        linter(name).fix(&self.project(), &findings).await
    }
}

fn places(findings: &[Finding]) -> Vec<String> {
    findings.iter().map(|it| format!("{}:{} {}", it.path, it.line, it.rule)).collect()
}

fn linter(name: &str) -> Box<dyn Detector> {
    linters().into_iter().find(|linter| linter.name() == name).unwrap()
}

//! Runs a package manager to change dependencies, and reads and writes the files that it works on.

use std::io::Read;
use std::path::Path;

use hedgerow_plan::{BuildPlan, BuildUnit, InstalledToolchains, ShellStep};
use hedgerow_proxy::CodeTrust;
use hedgerow_test_reports::open_regular;

use crate::{Project, ProjectError};

/// The largest lock files have a few megabytes.
const MAX_FILE_BYTES: u64 = 32 << 20;

impl Project {
    pub fn build_plan(&self) -> &BuildPlan {
        &self.plan
    }

    pub fn toolchains(&self) -> InstalledToolchains {
        self.host.machine()
    }

    /// Installs the unit's tools, and runs the step behind the proxy. It chooses other people's
    /// packages, so it is never trusted as the default branch's setup.
    pub async fn run_package_manager(
        &self,
        unit: &BuildUnit,
        step: &ShellStep,
    ) -> Result<(), ProjectError> {
        let mut project = self.clone();
        project.trust = CodeTrust::Change;
        project.write_registry_settings().await?;
        for tool in &unit.tools {
            project.install(unit, tool).await?;
        }
        project.download(unit, step).await
    }

    /// Writes a file of the checkout, from inside the sandbox.
    pub async fn write_in_checkout(&self, path: &str, bytes: Vec<u8>) -> Result<(), ProjectError> {
        self.write(&self.dir().join(path), bytes).await
    }
}

/// A regular file of a checkout that untrusted commands have written to. No link is followed.
pub fn read_in_checkout(checkout: &Path, path: &str) -> Option<Vec<u8>> {
    let path = checkout.canonicalize().ok()?.join(path);
    path.canonicalize().ok().filter(|real| *real == path)?;
    let (file, _) = open_regular(&path).filter(|(_, size)| *size <= MAX_FILE_BYTES)?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok().map(|_| bytes)
}

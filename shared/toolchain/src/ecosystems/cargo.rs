use std::path::Path;

use async_trait::async_trait;

use super::Ecosystem;
use crate::{Failure, Project};

pub(super) struct Cargo;

#[async_trait]
impl Ecosystem for Cargo {
    fn has_manifest(&self, dir: &Path) -> bool {
        dir.join("Cargo.toml").is_file()
    }

    fn checks(&self, _dir: &Path) -> Vec<String> {
        vec!["cargo test --workspace".to_owned()]
    }

    async fn setup(&self, project: &Project) -> Result<(), Failure> {
        project.install("cargo fetch").await
    }
}

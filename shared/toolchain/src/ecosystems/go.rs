use std::path::Path;

use async_trait::async_trait;

use super::Ecosystem;
use crate::{Failure, Project};

pub(super) struct Go;

#[async_trait]
impl Ecosystem for Go {
    fn has_manifest(&self, dir: &Path) -> bool {
        dir.join("go.mod").is_file()
    }

    fn checks(&self, _dir: &Path) -> Vec<String> {
        vec!["go test ./...".to_owned()]
    }

    fn env(&self, _cache: &Path) -> Vec<(&'static str, String)> {
        // Go's module cache is read-only otherwise, and could not be deleted.
        vec![("GOFLAGS", "-modcacherw".to_owned())]
    }

    async fn setup(&self, project: &Project) -> Result<(), Failure> {
        project.install("go mod download").await
    }
}

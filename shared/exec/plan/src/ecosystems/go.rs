//! Go modules.

use super::{DetectedProject, Ecosystem, LockSpec, lines};
use crate::repo::RepoTree;

pub(super) fn find(
    repo: &RepoTree,
    dir: &str,
    _found: &[DetectedProject],
) -> Option<DetectedProject> {
    repo.first(dir, "go.mod")?;
    if dir != crate::ROOT && !repo.below(dir).any(|file| file.ends_with(".go")) {
        return None;
    }
    let mut project = DetectedProject::new(Ecosystem::Go, dir, "go.mod");
    project.install = lines(&["go mod download"]);
    project.tests = lines(&["go test ./..."]);
    project.lints = lines(&["go vet ./..."]);
    if repo.first(dir, ".golangci.yml .golangci.yaml .golangci.toml").is_some() {
        project.lints.push("golangci-lint run".to_owned());
    }
    // A module gets its `go.sum` with its first dependency.
    project.lock = Some(LockSpec::new("go.sum go.mod", "go.mod", "go mod tidy"));
    Some(project)
}

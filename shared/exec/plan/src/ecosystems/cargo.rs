//! Rust crates and workspaces.

use super::{DetectedProject, Ecosystem, LockSpec, lines, owner};
use crate::repo::{RepoTree, is_within, join, strings};

pub(super) fn find(
    repo: &RepoTree,
    dir: &str,
    found: &[DetectedProject],
) -> Option<DetectedProject> {
    repo.first(dir, "Cargo.toml")?;
    // A crate below a workspace belongs to it, unless it is excluded or is a workspace itself.
    if let Some(outer) = owner(found, Some(Ecosystem::Cargo), dir) {
        let workspace = &repo.data(&outer.dir, "Cargo.toml")["workspace"];
        let is_excluded =
            strings(&workspace["exclude"]).iter().any(|it| is_within(dir, &join(&outer.dir, it)));
        if workspace.is_object()
            && !is_excluded
            && repo.data(dir, "Cargo.toml")["workspace"].is_null()
        {
            return None;
        }
    }
    let mut project = DetectedProject::new(Ecosystem::Cargo, dir, "Cargo.toml");
    project.install = lines(&["cargo fetch"]);
    project.tests = lines(&["cargo test --workspace"]);
    if repo.first(dir, "rustfmt.toml .rustfmt.toml").is_some() {
        project.lints.push("cargo fmt --all --check".to_owned());
    }
    if repo.first(dir, "clippy.toml .clippy.toml").is_some()
        || repo.text(dir, "Cargo.toml").contains("lints.clippy")
    {
        project.lints.push("cargo clippy --workspace --all-targets".to_owned());
    }
    project.lock = repo.first(dir, "Cargo.lock").map(|name| {
        LockSpec::new(name, "Cargo.toml", "cargo update --workspace")
            .checked_by("cargo metadata --locked --format-version 1 >/dev/null")
    });
    Some(project)
}

//! What Cargo's manifests and clippy's settings say about a file.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::files;
use crate::files::{normalized, up_to_root};

/// A key of the file's package, which may be inherited from its workspace.
pub(super) fn package_key(root: &Path, file: &Path, key: &str) -> Option<String> {
    let manifests = || up_to_root(root, file).skip(1).map(manifest_in);
    let own = manifests().find(|it| it["package"].is_object())?["package"][key].clone();
    let value = if own.is_object() {
        manifests().find(|it| it["workspace"].is_object())?["workspace"]["package"][key].clone()
    } else {
        own
    };
    value.as_str().map(str::to_owned)
}

/// An `msrv` in clippy's own settings overrides `rust-version`, even if it is later.
pub(super) fn clippy_assumes_too_new_a_rust(root: &Path, file: &Path) -> bool {
    let numbers = |version: &str| -> Vec<u64> {
        version.split('.').take(2).map_while(|number| number.parse().ok()).collect()
    };
    let names = [".clippy.toml", "clippy.toml"];
    let mut candidates = up_to_root(root, file).flat_map(|it| names.map(|name| it.join(name)));
    let Some(settings) = candidates.find(|it| it.is_file()) else { return false };
    let assumed = files::toml(&settings)["msrv"].as_str().map(numbers);
    package_key(root, file, "rust-version").is_some_and(|minimum| assumed > Some(numbers(&minimum)))
}

/// Resolves a diagnostic's path, which is relative to the workspace, or to a package outside any.
pub(super) fn locate(root: &Path, manifest: &Path, name: &Path) -> PathBuf {
    let package = manifest.parent().unwrap_or(root);
    let own = normalized(&package.join(name));
    let workspace = up_to_root(root, package).find(|it| manifest_in(it)["workspace"].is_object());
    let as_member = workspace.map(|workspace| normalized(&workspace.join(name)));
    as_member.filter(|file| file.starts_with(package) || !own.exists()).unwrap_or(own)
}

fn manifest_in(folder: &Path) -> Value {
    files::toml(&folder.join("Cargo.toml"))
}

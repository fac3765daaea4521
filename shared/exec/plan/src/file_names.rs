//! Classifies files by name: manifests, lock files and third-party code.

use std::path::Path;

use hedgerow_formats::{LOCK_FILES, in_list, pattern};

const MANIFESTS: &str = "Cargo.toml rust-toolchain rust-toolchain.toml pyproject.toml setup.py \
    setup.cfg uv.toml poetry.toml pdm.toml hatch.toml Pipfile .python-version tox.ini tox.toml \
    noxfile.py .pre-commit-config.yaml go.mod go.work package.json .npmrc .yarnrc .yarnrc.yml \
    pnpm-workspace.yaml .pnpmfile.cjs bunfig.toml pom.xml maven-wrapper.properties maven.config \
    gradle.properties gradle-wrapper.properties CMakeLists.txt CMakePresets.json Gemfile gems.rb";
const MANIFEST_ENDINGS: &[&str] =
    &[".gemspec", ".gemfile", ".gradle", ".gradle.kts", ".versions.toml"];
const INSTALLED_FOLDERS: &str = "node_modules site-packages .venv .tox .nox";
const FOREIGN_FOLDERS: &str = "vendor vendored _vendor third_party third-party thirdparty 3rdparty \
    external extern deps node_modules site-packages generated testdata test-data test_data fixtures \
    __fixtures__";

/// Whether a change to this file can change what setup installs.
pub fn is_manifest(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_requirements = pattern!(r"(requirements|constraints|\breqs\b).*\.(txt|in|pip|lock)$");
    // This runs for every file, and the name rules out nearly all of them.
    let has_the_name = in_list(MANIFESTS, &name)
        || in_list(LOCK_FILES, &name)
        || MANIFEST_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || is_requirements.is_match(&text)
        || text.ends_with(".cargo/config.toml")
        || name.ends_with(".patch") && text.contains("patches/");
    has_the_name && !text.split('/').any(|folder| in_list(INSTALLED_FOLDERS, folder))
}

/// Whether a package manager writes this file.
pub fn is_lock_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| in_list(LOCK_FILES, &name.to_string_lossy()))
}

/// Whether a path is neither hidden, nor third-party code, nor a test fixture.
pub fn is_own(path: &str) -> bool {
    !path.split('/').any(|name| name.starts_with('.') || in_list(FOREIGN_FOLDERS, name))
}

//! Says whether a version of a dependency is in the environment in which a unit's tests ran.
//! Untrusted commands wrote these folders, so no link is followed and every search is bounded.

use std::collections::VecDeque;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use hedgerow_plan::BuildUnit;
use hedgerow_test_reports::{open_regular, site_packages};

use crate::Project;

/// Of one folder, and the folders of one search.
const MAX_ENTRIES: usize = 50_000;
/// How far below a unit's folder a workspace's member may keep its packages.
const MAX_DEPTH: usize = 4;
const MAX_BYTES: u64 = 1024 * 1024;
/// The builds of one crate that are read.
const MAX_BUILDS: usize = 100;
/// Where package managers and test tools install, inside the checkout.
const INSTALL_FOLDERS: [&str; 6] = ["node_modules", "target", ".tox", ".nox", ".venv", "venv"];

impl Project {
    /// Whether this very version is installed for the unit, or was compiled for it. Call it after
    /// the unit's tests ran. It reads folders, so it blocks.
    pub fn has_package(&self, unit: &BuildUnit, name: &str, version: &str) -> bool {
        if name.is_empty() || !is_relative(name) || !is_relative(version) {
            return false;
        }
        let mut environments = vec![self.unit_dir(unit), self.folders.environments().join("hatch")];
        for folder in self.install_folders(unit) {
            if folder.ends_with("node_modules") {
                if has_node_package(folder, name, version) {
                    return true;
                }
            } else if !folder.ends_with("target") {
                environments.push(folder);
            } else if has_built_crate(&folder, name, version) {
                return true;
            }
        }
        environments.retain(|folder| is_real_folder(folder));
        let modules = self.folders.cache.join("home/go/pkg/mod");
        site_packages(&environments).iter().any(|it| has_distribution(it, name, version))
            || is_real_folder(&modules.join(go_cache_name(&format!("{name}@{version}"))))
    }

    /// Those under the unit's folder, and those of a workspace above it.
    fn install_folders(&self, unit: &BuildUnit) -> Vec<PathBuf> {
        if !is_relative(&unit.dir) {
            return Vec::new();
        }
        let own = PathBuf::from_iter(self.dir().join(&unit.dir).components());
        let above = own.ancestors().skip(1).take_while(|it| it.starts_with(self.dir()));
        let above = above.flat_map(|folder| INSTALL_FOLDERS.map(|name| folder.join(name)));
        let mut found = Vec::from_iter(above.filter(|it| is_real_folder(it)));
        let mut queue = VecDeque::from([(own, 0)]);
        for _ in 0..MAX_ENTRIES {
            let Some((folder, depth)) = queue.pop_front() else { break };
            for name in folder_names(&folder) {
                if INSTALL_FOLDERS.contains(&name.as_str()) {
                    found.push(folder.join(name));
                } else if depth < MAX_DEPTH && !name.starts_with('.') && queue.len() < MAX_ENTRIES {
                    queue.push_back((folder.join(name), depth + 1));
                }
            }
        }
        found
    }
}

fn has_distribution(site_packages: &Path, name: &str, version: &str) -> bool {
    let key = |name: &str, version: &str| {
        let name = name.to_lowercase().replace(['-', '.'], "_");
        // Python counts 1.2 and 1.2.0 as one version.
        (name, version.trim_end_matches(".0").to_lowercase())
    };
    folder_names(site_packages).iter().any(|folder| {
        let found = folder.strip_suffix(".dist-info").and_then(|it| it.rsplit_once('-'));
        found.is_some_and(|found| key(found.0, found.1) == key(name, version))
    })
}

/// npm nests a package whose version conflicts with another's. pnpm keeps them all in `.pnpm`.
fn has_node_package(node_modules: PathBuf, name: &str, version: &str) -> bool {
    let mut queue = VecDeque::from([node_modules]);
    for _ in 0..MAX_ENTRIES {
        let Some(folder) = queue.pop_front() else { break };
        let manifest = read(&folder.join(name).join("package.json"));
        let manifest = manifest.and_then(|it| serde_json::from_str::<serde_json::Value>(&it).ok());
        if manifest.is_some_and(|it| it["version"] == version) {
            return true;
        }
        for entry in folder_names(&folder) {
            let inner = match entry.starts_with('@') || entry == ".pnpm" {
                true => folder.join(entry),
                false => folder.join(entry).join("node_modules"),
            };
            if queue.len() < MAX_ENTRIES && inner.symlink_metadata().is_ok() {
                queue.push_back(inner);
            }
        }
    }
    false
}

/// Cargo's dep-info files name the sources of each build. A crate that was only type-checked, as
/// by clippy, has no library among the outputs.
fn has_built_crate(target: &Path, name: &str, version: &str) -> bool {
    let inside = |folder: &Path| {
        Vec::from_iter(folder_names(folder).iter().take(MAX_BUILDS).map(|it| folder.join(it)))
    };
    // A build for a named platform is one level deeper.
    let profiles = inside(target).into_iter().flat_map(|it| [inside(&it), vec![it]].concat());
    let (prefix, sources) = (format!("{name}-"), format!("/{name}-{version}/"));
    profiles.into_iter().any(|profile| {
        // These are named after the package, while the outputs are named after its library.
        let builds = folder_names(&profile.join(".fingerprint"));
        let hashes = builds.iter().filter_map(|it| it.strip_prefix(&prefix));
        let hashes = hashes.filter(|it| !it.contains('-')).take(MAX_BUILDS);
        let endings = Vec::from_iter(hashes.map(|hash| format!("-{hash}.d")));
        let deps = profile.join("deps");
        let files = if endings.is_empty() { Vec::new() } else { entries(&deps) };
        let files = files.iter().filter(|(file, _)| endings.iter().any(|it| file.ends_with(it)));
        files.take(MAX_BUILDS).filter_map(|(file, _)| read(&deps.join(file))).any(|text| {
            text.contains(&sources)
                && [".rlib:", ".so:", ".dylib:"].iter().any(|it| text.contains(it))
        })
    })
}

/// Go writes each capital as `!` and the small letter.
fn go_cache_name(module: &str) -> String {
    String::from_iter(module.chars().flat_map(|letter| {
        letter.is_ascii_uppercase().then_some('!').into_iter().chain([letter.to_ascii_lowercase()])
    }))
}

fn is_relative(path: &str) -> bool {
    Path::new(path).components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
}

fn has_no_link(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && has_no_link(path)
}

/// Each name, and whether it is a folder.
fn entries(folder: &Path) -> Vec<(String, bool)> {
    let listing = is_real_folder(folder).then(|| folder.read_dir().ok()).flatten();
    let listing = listing.into_iter().flatten().take(MAX_ENTRIES).flatten();
    Vec::from_iter(listing.filter_map(|entry| {
        Some((entry.file_name().into_string().ok()?, entry.file_type().ok()?.is_dir()))
    }))
}

fn folder_names(folder: &Path) -> Vec<String> {
    Vec::from_iter(entries(folder).into_iter().filter(|entry| entry.1).map(|entry| entry.0))
}

/// The start of a regular file. It never waits for a pipe.
fn read(path: &Path) -> Option<String> {
    let (file, _) = has_no_link(path).then(|| open_regular(path))??;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::testing::Fixture;

    fn unit(dir: &str) -> BuildUnit {
        BuildUnit { name: dir.to_owned(), dir: dir.to_owned(), ..BuildUnit::default() }
    }

    #[test]
    fn only_the_installed_version_is_seen() {
        let fixture = Fixture::new(&[
            (".tox/py/pyvenv.cfg", ""),
            (".tox/py/lib/python3.12/site-packages/zope_event-5.1.dist-info/METADATA", ""),
            ("node_modules/ms/package.json", r#"{"version": "2.1.3"}"#),
            ("node_modules/@a/b/node_modules/@c/d/package.json", r#"{"version": "1.0.0"}"#),
            ("node_modules/.pnpm/e@3.0.0/node_modules/e/package.json", r#"{"version": "3.0.0"}"#),
            ("target/debug/.fingerprint/md-5-0a/lib-md5", ""),
            ("target/debug/deps/md5-0a.d", "deps/libmd5-0a.rlib: /c/md-5-0.10.6/src/lib.rs"),
            ("../cache/home/go/pkg/mod/example.test/!big/toml@v1.4.0/go.mod", ""),
        ]);
        let (project, own) = (fixture.project(), unit("."));
        let venv = project.unit_dir(&own);
        for file in ["pyvenv.cfg", "lib/python3.12/site-packages/six-1.17.0.dist-info/METADATA"] {
            fixture.write(venv.join(file).to_str().unwrap(), "");
        }
        for (name, version) in [
            ("six", "1.17.0"),
            ("Zope.Event", "5.1.0"),
            ("ms", "2.1.3"),
            ("@c/d", "1.0.0"),
            ("e", "3.0.0"),
            ("md-5", "0.10.6"),
            ("example.test/Big/toml", "v1.4.0"),
        ] {
            assert!(project.has_package(&own, name, version), "{name}");
            assert!(!project.has_package(&own, name, &format!("{version}1")), "{name}");
        }
        assert!(project.has_package(&unit("web"), "ms", "2.1.3"));
        assert!(!project.has_package(&unit("web"), "six", "1.17.0"));
    }

    #[test]
    fn a_crate_that_was_only_type_checked_is_not_seen() {
        let fixture = Fixture::new(&[
            ("target/debug/.fingerprint/log-0a/lib-log", ""),
            ("target/debug/deps/log-0a.d", "deps/liblog-0a.rmeta: /c/log-0.4.1/src/lib.rs"),
        ]);
        assert!(!fixture.project().has_package(&unit("."), "log", "0.4.1"));
    }

    #[test]
    fn nothing_outside_the_projects_folders_is_read() {
        let fixture = Fixture::new(&[
            ("../outside/ms/package.json", r#"{"version": "1.0.0"}"#),
            ("a/node_modules/other/package.json", "{}"),
        ]);
        let outside = fixture.dir.with_file_name("outside");
        symlink(&outside, fixture.dir.join("node_modules")).unwrap();
        symlink(outside.join("ms"), fixture.dir.join("a/node_modules/ms")).unwrap();
        for name in ["ms", "../../../outside/ms"] {
            assert!(!fixture.project().has_package(&unit("."), name, "1.0.0"), "{name}");
        }
    }
}

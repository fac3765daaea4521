//! Recognises a change that only moves dependencies to other versions.

mod locks;
mod manifests;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hedgerow_domain::UpgradedPackage;
use hedgerow_formats::{decode, file_name};
use hedgerow_gates::{ChangedFile, FileContent};
use serde_json::Value;

/// What one side of a manifest or a lock file says.
#[derive(Default)]
struct DependencyFile {
    /// The locked or pinned versions of each package.
    versions: BTreeMap<String, BTreeSet<String>>,
    /// The ranges or pins that a manifest asks for, in its order.
    requirements: BTreeMap<String, Vec<String>>,
    /// Where each locked package comes from.
    sources: BTreeMap<String, BTreeSet<String>>,
    /// Everything that an upgrade leaves alone.
    rest: Vec<Value>,
}

/// Empty unless the files change dependencies' versions and nothing else.
pub fn upgraded_packages(changed: &[&ChangedFile]) -> Vec<UpgradedPackage> {
    upgrades(changed).unwrap_or_default()
}

/// Whether the manifests only move versions, or take away or move a dependency that the base's
/// code names. With the new ones, that code could fail to build, or already have the fix.
pub(crate) fn needs_base_manifests(manifests: &[&ChangedFile], code: &[&[u8]]) -> bool {
    let spaced = |text: &str| {
        format!(" {} ", text.to_lowercase().replace(|it: char| !it.is_alphanumeric(), " "))
    };
    let code = LazyCell::new(|| {
        Vec::from_iter(code.iter().map(|it| spaced(&String::from_utf8_lossy(it))))
    });
    let is_named = |name: &str| {
        let name = spaced(name);
        code.iter().any(|it| it.contains(&name))
    };
    let alters_named = |file: &&ChangedFile| {
        let Some(old) = read(&file.path, &file.before) else { return false };
        let new = read(&file.path, &file.after).unwrap_or_default();
        let mut wanted = old.requirements.iter();
        let mut modules = old.versions.iter().filter(|_| file_name(&file.path) == "go.mod");
        wanted.any(|(name, was)| new.requirements.get(name) != Some(was) && is_named(name))
            || modules.any(|(name, was)| new.versions.get(name) != Some(was) && is_named(name))
    };
    !upgraded_packages(manifests).is_empty() || manifests.iter().any(alters_named)
}

fn upgrades(changed: &[&ChangedFile]) -> Option<Vec<UpgradedPackage>> {
    let (mut packages, mut edited) = (BTreeMap::new(), BTreeSet::new());
    for file in changed {
        let (old, new) = (read(&file.path, &file.before)?, read(&file.path, &file.after)?);
        let has_new_source = |(name, now): (_, &BTreeSet<_>)| {
            old.sources.get(name).is_some_and(|before| !now.is_subset(before))
        };
        if file.old_path.is_some() || old.rest != new.rest || new.sources.iter().any(has_new_source)
        {
            return None;
        }
        let requirements = new.requirements.iter();
        let requirements = requirements.filter(|it| old.requirements.get(it.0) != Some(it.1));
        edited.extend(requirements.map(|(name, _)| comparable(name)));
        for (name, after) in &new.versions {
            for (from, to) in old.versions.get(name).into_iter().flat_map(|it| moves(it, after)) {
                let (name, from, to) = (name.clone(), from.clone(), to.clone());
                let key = (comparable(&name), to.clone());
                packages.insert(key, UpgradedPackage { name, from, to, was_tested: false });
            }
        }
    }
    // A range that changes with no new version behind it is not something that tests can show.
    let is_explained = edited.iter().all(|name| packages.keys().any(|it| it.0 == *name));
    is_explained.then(|| packages.into_values().collect())
}

fn read(path: &str, content: &FileContent) -> Option<DependencyFile> {
    let FileContent::Bytes(bytes) = content else { return None };
    let (text, mut file) = (decode(bytes).ok()?, DependencyFile::default());
    let toml = || serde_json::to_value(text.parse::<toml::Table>().ok()?).ok();
    let json = || serde_json::from_str::<Value>(&text).ok();
    match file_name(path) {
        "Cargo.lock" => file.read_toml_lock(&toml()?, true)?,
        "uv.lock" | "poetry.lock" | "pdm.lock" => file.read_toml_lock(&toml()?, false)?,
        "package-lock.json" | "npm-shrinkwrap.json" => file.read_npm_lock(&json()?)?,
        "pnpm-lock.yaml" | "yarn.lock" => file.read_other_lock(path, &text)?,
        "Cargo.toml" => file.read_cargo_manifest(toml()?),
        "pyproject.toml" => file.read_pyproject(toml()?),
        "package.json" => file.read_package_json(json()?),
        "go.mod" => file.read_go_mod(&text),
        // These hold only checksums.
        "go.sum" | "go.work.sum" => {}
        name if [".txt", ".in"].iter().any(|it| name.ends_with(it))
            && name != "CMakeLists.txt"
            && hedgerow_plan::is_manifest(Path::new(path)) =>
        {
            file.read_requirements(&text);
        }
        _ => return None,
    }
    Some(file)
}

/// A lock file can hold several versions of a package. Each new one is paired with the nearest
/// that went. If none is new, each that went is paired with the nearest that stays.
fn moves<'a>(
    old: &'a BTreeSet<String>,
    new: &'a BTreeSet<String>,
) -> Vec<(&'a String, &'a String)> {
    let nearest = |version: &str, others: &[&'a String]| {
        let shared =
            |it: &&String| it.bytes().zip(version.bytes()).take_while(|(a, b)| a == b).count();
        others.iter().copied().max_by_key(shared)
    };
    let (gone, added) = (Vec::from_iter(old.difference(new)), Vec::from_iter(new.difference(old)));
    if added.is_empty() {
        let kept = Vec::from_iter(new);
        return gone.into_iter().filter_map(|from| Some((from, nearest(from, &kept)?))).collect();
    }
    let earlier = if gone.is_empty() { Vec::from_iter(old) } else { gone };
    added.into_iter().filter_map(|to| Some((nearest(to, &earlier)?, to))).collect()
}

/// A manifest and its lock file may spell a name differently.
fn comparable(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

impl DependencyFile {
    fn add_version(&mut self, name: &str, version: &str) {
        self.versions.entry(name.to_owned()).or_default().insert(version.to_owned());
    }
}

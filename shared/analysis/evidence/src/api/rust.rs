//! Rust's public API. This file works out which library a file belongs to.

mod compare;
mod declarations;
mod scopes;
mod shapes;
mod types;

use std::collections::BTreeSet;

use hedgerow_formats::file_name;
use hedgerow_syntax::Language;

pub(super) use self::declarations::outline;
use self::scopes::RustCrate;
use super::findings::{ApiFindings, ApiName, REMOVED};
use super::source::{ApiSides, SideTexts, folder_of, folders_above, joined};
use super::{is_outer_folder, may_bear_on_api};

const MANIFEST: &str = "Cargo.toml";

pub(super) fn context<'a>(touched: &[&str], all: &BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    let folder = |path| crate_folder(path, &|path| all.contains(path));
    let folders = BTreeSet::from_iter(touched.iter().filter_map(|path| folder(path)));
    let is_needed = |path: &&'a str| folder(path).is_some_and(|it| folders.contains(it));
    all.iter().copied().filter(|path| !folders.is_empty() && is_needed(path)).collect()
}

pub(super) fn compare(
    touched: &[&str],
    sides: &ApiSides<'_>,
    findings: &mut ApiFindings,
) -> Result<(), String> {
    let folder = |path: &&'_ str| {
        crate_folder(path, &|it| sides.before.contains_key(it)).map(|it| joined(it, MANIFEST))
    };
    let manifests = BTreeSet::from_iter(touched.iter().filter_map(folder));
    let libraries = Vec::from_iter(manifests.iter().filter_map(|it| library(&sides.before, it)));
    if libraries.is_empty() {
        return Ok(());
    }
    let [before, after] = sides.outlines(Language::Rust, outline);
    for (name, root) in libraries {
        // The crate may have moved to another folder.
        let manifests = sides.after.keys().filter(|path| file_name(path) == MANIFEST);
        let found = manifests.filter_map(|it| library(&sides.after, it)).filter(|it| it.0 == name);
        let old = RustCrate::read(&name, &root, &before)?;
        match found.max_by_key(|(_, new_root)| *new_root == root) {
            Some((_, root)) => {
                compare::compare_crates(&old, RustCrate::read(&name, &root, &after)?, findings);
            }
            None => {
                let name = ApiName { symbol: name.clone(), origin: name, paths: vec![root] };
                findings.add(&name, REMOVED);
            }
        }
    }
    Ok(())
}

/// The name of a manifest's library, and the path of its root from the manifest.
pub(super) fn library_of(manifest: &str) -> Option<(String, String)> {
    let manifest = manifest.parse::<toml::Table>().ok()?;
    let setting = |table, key| manifest.get(table)?.get(key)?.as_str();
    let name = setting("lib", "name").or(setting("package", "name"))?;
    Some((name.replace('-', "_"), setting("lib", "path").unwrap_or("src/lib.rs").to_owned()))
}

fn library(files: &SideTexts<'_>, manifest: &str) -> Option<(String, String)> {
    let (name, root) = library_of(files.get(manifest)?)?;
    let root = joined(folder_of(manifest), &root);
    files.contains_key(&*root).then_some((name, root))
}

/// `None` for a file that cannot be part of a library that others use.
fn crate_folder<'a>(path: &'a str, exists: &dyn Fn(&str) -> bool) -> Option<&'a str> {
    let is_rust = path.ends_with(".rs") || file_name(path) == MANIFEST;
    (is_rust && may_bear_on_api(path)).then_some(())?;
    let folder = folders_above(path).find(|folder| exists(&joined(folder, MANIFEST)))?;
    (!is_outer_folder(folder) && !path.starts_with(&(joined(folder, "src/bin") + "/")))
        .then_some(folder)
}

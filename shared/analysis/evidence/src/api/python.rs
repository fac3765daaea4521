//! Python's public API. This file works out which files are modules, and their names.

mod compare;
mod declarations;
mod names;
mod signatures;

use std::collections::{BTreeMap, BTreeSet};

use hedgerow_formats::{file_name, in_list};
use hedgerow_syntax::{Language, is_test_path};

pub(super) use self::declarations::outline;
use self::names::{PyModule, PyModules};
use super::findings::ApiFindings;
use super::source::{ApiSides, folder_of, folders_above, joined};
use super::{is_outer_folder, may_bear_on_api};

const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
/// Outside a package, tools run these.
const SCRIPTS: &str = "setup noxfile toxfile fabfile dodo manage versioneer hatch_build pdm_build";

pub(super) fn context<'a>(touched: &[&str], all: &BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    let place = |path| place_of(path, &|path| all.contains(path));
    let roots = BTreeSet::from_iter(touched.iter().filter_map(|path| Some(place(path)?.0)));
    if roots.is_empty() {
        return BTreeSet::new();
    }
    let is_needed = |path: &&'a str| match PROJECT_FILES.contains(&file_name(path)) {
        true => roots.iter().any(|root| root.starts_with(folder_of(path))),
        false => place(path).is_some_and(|(root, _)| roots.contains(root)),
    };
    all.iter().copied().filter(is_needed).collect()
}

pub(super) fn compare(touched: &[&str], sides: &ApiSides<'_>, findings: &mut ApiFindings) {
    let places = touched.iter().filter_map(|it| place_of(it, &|it| sides.before.contains_key(it)));
    let roots = BTreeSet::from_iter(places.map(|(root, _)| root));
    if roots.is_empty() {
        return;
    }
    let [before, after] = sides.outlines(Language::Python, outline);
    for root in roots {
        let [old, new] =
            [(&before, &sides.before), (&after, &sides.after)].map(|(files, texts)| {
                let mut found = Vec::from_iter(files.iter().filter_map(|(path, outline)| {
                    let (own_root, name) = place_of(path, &|path| texts.contains_key(path))?;
                    let is_package = file_name(path).starts_with("__init__.");
                    let is_script =
                        !is_package && !name.contains('.') && texts[path].starts_with("#!");
                    // A new file may be an old module in a new layout, such as under `src`.
                    let is_kept =
                        own_root == root && !is_script || !sides.before.contains_key(path);
                    let rank = (own_root == root, path.ends_with(".py"), is_package);
                    is_kept.then_some((rank, name, PyModule { path, outline, is_package }))
                }));
                found.sort_by_key(|(rank, ..)| *rank);
                let modules = found.into_iter().map(|(_, name, module)| (name, module));
                PyModules { root, modules: BTreeMap::from_iter(modules) }
            });
        compare::compare_modules(&old, &new, findings);
    }
}

/// The folder from which a file is imported, and its dotted name. `None` if nobody imports it.
fn place_of<'a>(path: &'a str, exists: &dyn Fn(&str) -> bool) -> Option<(&'a str, String)> {
    let stem = path.strip_suffix(".py").or(path.strip_suffix(".pyi"))?;
    if is_test_path(path) || !may_bear_on_api(path) {
        return None;
    }
    let has = |folder: &str, names: &[&str]| names.iter().any(|it| exists(&joined(folder, it)));
    let is_package = |it: &&str| !it.is_empty() && has(it, &["__init__.py", "__init__.pyi"]);
    let project = folders_above(path).find(|it| !is_package(it) && has(it, &PROJECT_FILES));
    let project = project.unwrap_or_default();
    let inside = || folders_above(path).take_while(|folder| folder.len() > project.len());
    let top_package = inside().filter(is_package).last();
    let is_above_packages = |it: &&str| top_package.is_none_or(|top| it.len() < top.len());
    let sources = inside().filter(is_above_packages).find(|it| file_name(it) == "src");
    let root = sources.or(top_package.map(folder_of)).unwrap_or(project);
    let name = stem[root.len()..].trim_start_matches('/');
    let name = name.strip_suffix("/__init__").unwrap_or(name);
    let top = name.split('/').next().unwrap_or_default();
    // A loose file in the `src` of a folder that is no Python project helps to build something else.
    let is_stray = sources.is_some_and(|it| folder_of(it) != project);
    let is_script = top_package.is_none() && (is_stray || in_list(SCRIPTS, name));
    let is_outer = is_outer_folder(root)
        || sources.is_none() && (top_package.is_some() || top != name) && is_outer_folder(top);
    (name.split('/').all(is_identifier) && !is_script && !is_outer)
        .then(|| (root, name.replace('/', ".")))
}

fn is_identifier(word: &str) -> bool {
    word.starts_with(|it: char| !it.is_numeric())
        && word.chars().all(|it| it.is_alphanumeric() || it == '_')
}

/// The last part of a dotted name.
fn last_name(dotted: &str) -> &str {
    dotted.rsplit('.').next().unwrap_or_default()
}

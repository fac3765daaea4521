//! `pyproject.toml` and `setup.cfg`.

use hedgerow_formats::{in_list, parse_ini, pattern};
use hedgerow_plan::repo_paths::join;

use super::{PYTHON, requirements};
use crate::DependencyRole::{Build, Constraint, Development, Optional, Runtime};
use crate::ecosystems::{NewDependency, first_match};
use crate::read::ManifestReader;
use crate::spans::{SpannedNode, located_lines, with_toml_entry};
use crate::{DeclaredDependency, DependencyRole, PackageSource, UnreadableFile};

/// Extras with these names are for the project's own developers.
const DEVELOPMENT_EXTRAS: &str = "dev develop development test tests testing doc docs lint linting \
    typing types mypy check coverage benchmark release ci";

/// What a folder's files say about its project.
#[derive(Default)]
pub(super) struct PythonProjectFacts {
    pub name: Option<String>,
    pub is_library: bool,
    pub least_python: Option<String>,
}

pub(super) fn facts(
    repo: &ManifestReader,
    dir: &str,
) -> Result<PythonProjectFacts, UnreadableFile> {
    let document = repo.document(&join(dir, "pyproject.toml"))?;
    let (project, tool) = (&document["project"], &document["tool"]);
    let [config, script] =
        ["setup.cfg", "setup.py"].map(|it| repo.text(&join(dir, it)).unwrap_or_default());
    let config = parse_ini(&config).unwrap_or_default();
    let configured = |section: &str, key: &str| config.get(section)?.get(key).cloned();
    let name = project["name"].owned().or(tool["poetry"]["name"].owned());
    let range = (project["requires-python"].owned())
        .or(tool["poetry"]["dependencies"]["python"].owned())
        .or(configured("options", "python_requires"))
        .unwrap_or_else(|| {
            first_match(pattern!(r#"python_requires\s*=\s*["']([^"'\n]+)"#), &script)
        });
    let is_private = project["classifiers"].texts().iter().any(|it| it.starts_with("Private ::"))
        || tool["poetry"]["package-mode"].is(false)
        || tool["uv"]["package"].is(false)
        || tool["pdm"]["distribution"].is(false);
    Ok(PythonProjectFacts {
        name: name.or(configured("metadata", "name")).map(|it| PYTHON.normalize(&it)),
        is_library: !is_private && (document["build-system"].exists() || !script.is_empty()),
        least_python: PYTHON.bounds(&range).lower,
    })
}

pub(super) fn in_pyproject(file: &str, text: &str) -> Result<Vec<DeclaredDependency>, String> {
    let document = SpannedNode::toml(text)?;
    let (project, tool) = (&document["project"], &document["tool"]);
    let mut lists = vec![
        (&project["dependencies"], "dependencies", Runtime),
        (&document["build-system"]["requires"], "build-system", Build),
        (&tool["uv"]["dev-dependencies"], "dev", Development),
        (&tool["uv"]["constraint-dependencies"], "constraints", Constraint),
        (&tool["uv"]["override-dependencies"], "overrides", Constraint),
    ];
    let extras = project["optional-dependencies"].children.iter();
    lists.extend(extras.map(|it| (it, it.key.as_str(), role_of_extra(&it.key))));
    for groups in [&document["dependency-groups"], &tool["pdm"]["dev-dependencies"]] {
        lists.extend(groups.children.iter().map(|it| (it, it.key.as_str(), Development)));
    }
    let mut declared = Vec::new();
    for (list, group, role) in lists {
        let entries = list.children.iter();
        let entries = entries
            .filter_map(|it| requirements::parse((file, text), it.span.clone(), it.located()?));
        declared.extend(entries.map(|it| it.in_group(group, role)));
    }
    for source in &tool["uv"]["sources"].children {
        // A list has one source for each platform.
        let first = source.children.first().filter(|it| it.key.is_empty()).unwrap_or(source);
        let named = declared.iter_mut().filter(|it| it.name == PYTHON.normalize(&source.key));
        named.for_each(|it| it.source = source_of(first));
    }

    let poetry = &tool["poetry"];
    let mut tables = vec![
        (&poetry["dependencies"], "poetry".to_owned(), Runtime),
        (&poetry["dev-dependencies"], "poetry.dev".to_owned(), Development),
    ];
    let groups = poetry["group"].children.iter();
    tables
        .extend(groups.map(|it| (&it["dependencies"], format!("poetry.{}", it.key), Development)));
    for (table, group, role) in tables {
        for entry in table.children.iter().filter(|it| it.key != "python") {
            let is_list = entry.children.first().is_some_and(|it| it.key.is_empty());
            let variants = if is_list { &entry.children[..] } else { std::slice::from_ref(entry) };
            declared.extend(variants.iter().map(|variant| {
                let mut one = DeclaredDependency::at(file, text, variant.span.clone(), &entry.key);
                if let Some((range, start)) = variant.located().or(variant["version"].located()) {
                    one = one.requiring(range, text, start);
                }
                let python = variant["python"].text().map(|it| format!("python {it}"));
                one.marker = variant["markers"].owned().or(python);
                (one.name, one.source) = (PYTHON.normalize(&entry.key), source_of(variant));
                one.in_group(&group, if variant["optional"].is(true) { Optional } else { role })
            }));
        }
    }
    declared.sort_by_key(|it| it.span.start);
    Ok(declared)
}

/// Reads an entry of uv's or Poetry's.
fn source_of(entry: &SpannedNode) -> PackageSource {
    (entry["git"].owned().map(PackageSource::Git))
        .or(entry["path"].owned().map(PackageSource::Path))
        .or(entry["workspace"].is(true).then(|| PackageSource::Path(String::new())))
        .or(entry["url"].owned().map(PackageSource::Url))
        .or(entry["index"].owned().or(entry["source"].owned()).map(PackageSource::Registry))
        .unwrap_or_default()
}

fn role_of_extra(name: &str) -> DependencyRole {
    if in_list(DEVELOPMENT_EXTRAS, name) { Development } else { Optional }
}

/// The parser gives the values but not their positions, so each is then found under its key.
pub(super) fn in_setup_cfg(file: &str, text: &str) -> Result<Vec<DeclaredDependency>, String> {
    let (config, mut declared) = (parse_ini(text)?, Vec::new());
    let (mut section, mut key) = ("", "");
    for (start, line) in located_lines(text).filter(|it| !it.1.trim_start().starts_with(['#', ';']))
    {
        let mut value = line.trim_start();
        if line.starts_with('[') {
            section = line.trim_end().trim_matches(['[', ']']);
            continue;
        } else if let Some((name, rest)) = line.split_once(['=', ':']).filter(|_| value == line) {
            (key, value) = (name.trim(), rest.trim_start());
        }
        let role = match (section, key) {
            ("options", "install_requires") => Runtime,
            ("options", "setup_requires") => Build,
            ("options", "tests_require") => Development,
            ("options.extras_require", extra) => role_of_extra(extra),
            _ => continue,
        };
        let start = start + line.len() - value.len();
        let value = value.split(" #").next().unwrap_or_default().trim_end();
        let whole = config.get(section).and_then(|it| it.get(key));
        if whole.is_some_and(|it| it.contains(value)) {
            let entry =
                requirements::parse((file, text), start..start + value.len(), (value, start));
            declared.extend(entry.map(|it| it.in_group(key, role)));
        }
    }
    Ok(declared)
}

pub(super) fn pyproject_with(text: &str, new: &NewDependency) -> Result<String, String> {
    let document = SpannedNode::toml(text)?;
    let (project, tool) = (&document["project"], &document["tool"]);
    let poetry = &tool["poetry"];
    let poetry_table = match new.is_development {
        true if poetry["dev-dependencies"].exists() => Some("dev-dependencies"),
        true if poetry["group"].exists() || poetry.exists() && !project.exists() => {
            Some("group.dev.dependencies")
        }
        false if poetry["dependencies"].exists() && !project["dependencies"].exists() => {
            Some("dependencies")
        }
        _ => None,
    };
    if let Some(table) = poetry_table {
        let range = if new.requirement.is_empty() { "*" } else { new.requirement };
        let entry = format!("{} = \"{range}\"", PYTHON.normalize(new.name));
        let path = format!("tool.poetry.{table}");
        return Ok(with_toml_entry((text, &document), &path, (new.name, &entry)));
    }
    let is_dynamic = project["dynamic"].texts().iter().any(|it| it == "dependencies");
    if !new.is_development && (is_dynamic || !project.exists()) {
        return Err("the project's dependencies are listed in another file".to_owned());
    }
    // The build plan installs the first of these that exists, for the tests.
    let groups = [
        &document["dependency-groups"],
        &project["optional-dependencies"],
        &tool["pdm"]["dev-dependencies"],
    ];
    let lists =
        ["test", "tests", "testing", "dev"].into_iter().flat_map(|name| groups.map(|it| &it[name]));
    let (list, table, key) = match new.is_development {
        true => (
            lists.chain([&tool["uv"]["dev-dependencies"]]).find(|it| it.exists()),
            "dependency-groups",
            "dev",
        ),
        false => {
            (Some(&project["dependencies"]).filter(|it| it.exists()), "project", "dependencies")
        }
    };
    let sibling = list.and_then(|it| it.children.first());
    let quote =
        if sibling.is_some_and(|it| text[it.span.clone()].starts_with('\'')) { '\'' } else { '"' };
    let entry = format!("{quote}{}{}{quote}", new.name, new.requirement);
    Ok(list.and_then(|it| it.with_entry(text, new.name, &entry)).unwrap_or_else(|| {
        with_toml_entry((text, &document), table, ("", &format!("{key} = [{entry}]")))
    }))
}

//! The test and tool dependencies that a Python project declares, in any of the usual files.

use std::path::Path;

use hedgerow_formats::{in_list, pattern};

use super::python_tests;
use crate::commands::package_name;
use crate::repo::{RepoTree, entries, strings};
use crate::runners::pre_commit;
use crate::runners::tox_config::ToxConfig;
use crate::text::push_new;

const TEST_NAMES: &str = "test tests testing hatch-test";
/// These often bring documentation and release tools too, so they are the second choice.
const DEV_NAMES: &str = "dev develop development default";
const TOOL_NAMES: &str = "lint linting style typing types mypy";
const MAX_FILES_READ: usize = 40;

#[derive(Debug, Default, PartialEq)]
pub(super) struct PythonDeps {
    pub extras: Vec<String>,
    /// Extras whose packages the tests import, and would skip without.
    pub optional_extras: Vec<String>,
    pub groups: Vec<String>,
    pub poetry_groups: Vec<String>,
    pub packages: Vec<String>,
    pub files: Vec<String>,
}

impl PythonDeps {
    pub fn read(repo: &RepoTree, dir: &str, with_tools: bool) -> Self {
        let mut needs = Self::default();
        needs.add(repo, dir, TEST_NAMES);
        if needs == Self::default() || with_tools {
            needs.add(repo, dir, DEV_NAMES);
        }
        if with_tools {
            needs.add(repo, dir, TOOL_NAMES);
        }
        if let Some(tox) = ToxConfig::find(repo, dir, None).filter(|_| needs == Self::default()) {
            needs.extras = tox
                .lines("py", "extras")
                .iter()
                .flat_map(|it| it.split(','))
                .map(|it| it.trim().to_owned())
                .collect();
            for line in tox.lines("py", "deps") {
                let line = line.split(" #").next().unwrap_or_default();
                match line.strip_prefix("-r") {
                    Some(file) => needs.files.push(file.trim().to_owned()),
                    None => needs.packages.push(line.to_owned()),
                }
            }
        }
        push_new(&mut needs.files, repo.first(dir, "requirements.txt").map(str::to_owned));
        needs.optional_extras = needs.imported_extras(repo, dir);
        needs
    }

    fn add(&mut self, repo: &RepoTree, dir: &str, names: &str) {
        let (manifest, hatch) = (repo.data(dir, "pyproject.toml"), repo.data(dir, "hatch.toml"));
        let tool = &manifest["tool"];
        let legacy = format!("{}{}", repo.text(dir, "setup.py"), repo.text(dir, "setup.cfg"));
        let legacy = legacy.replace(['"', '\'', ' '], "").replace('=', ":");
        let legacy_extras = legacy.split_once("extras_require").map_or("", |_| &legacy);
        for name in names.split(' ') {
            let named = || [name.to_owned()];
            if manifest["project"]["optional-dependencies"][name].is_array()
                || tool["poetry"]["extras"][name].is_array()
                || legacy_extras
                    .split(['\n', '{', ','])
                    .any(|it| it.starts_with(&format!("{name}:")))
            {
                push_new(&mut self.extras, named());
            }
            if manifest["dependency-groups"][name].is_array() {
                push_new(&mut self.groups, named());
            } else if tool["poetry"]["group"][name].is_object() {
                push_new(&mut self.poetry_groups, named());
            }
            push_new(&mut self.packages, strings(&tool["pdm"]["dev-dependencies"][name]));
            if name == "dev" {
                push_new(&mut self.packages, strings(&tool["uv"]["dev-dependencies"]));
            }
            for env in [&tool["hatch"]["envs"][name], &hatch["envs"][name]] {
                let listed = [strings(&env["dependencies"]), strings(&env["extra-dependencies"])];
                push_new(
                    &mut self.packages,
                    listed.concat().into_iter().filter(|it| !it.contains('{')),
                );
                push_new(&mut self.extras, strings(&env["features"]));
            }
            let files = [
                format!("requirements-{name}.txt"),
                format!("requirements_{name}.txt"),
                format!("{name}-requirements.txt"),
                format!("{name}_requirements.txt"),
                format!("requirements/{name}.txt"),
                format!("{name}/requirements.txt"),
            ];
            push_new(&mut self.files, files.into_iter().filter(|file| repo.has(dir, file)));
        }
    }

    fn imported_extras(&self, repo: &RepoTree, dir: &str) -> Vec<String> {
        let manifest = repo.data(dir, "pyproject.toml");
        let is_other = |name: &String| {
            !self.extras.contains(name)
                && !in_list(DEV_NAMES, name)
                && !in_list("all doc docs", name)
        };
        let others: Vec<_> = entries(&manifest["project"]["optional-dependencies"])
            .filter(|it| is_other(it.0))
            .collect();
        if others.is_empty() {
            return Vec::new();
        }
        let import =
            pattern!(r#"(?m)(?:importorskip|find_spec)\(\s*["'](\w+)|^\s*(?:import|from) (\w+)"#);
        let mut imported = Vec::new();
        for file in python_tests::test_files(repo, dir).take(MAX_FILES_READ) {
            let text = repo.text(dir, file);
            let names = import.captures_iter(&text).filter_map(|it| it.get(1).or(it.get(2)));
            push_new(&mut imported, names.map(|it| package_name(it.as_str())));
        }
        imported.retain(|name| {
            name != "pytest"
                && Some(name) != manifest["project"]["name"].as_str().map(package_name).as_ref()
        });
        let is_imported = |requirement: &String| {
            let name = package_name(requirement);
            let bare = name.trim_start_matches("python-").trim_start_matches("py");
            imported.iter().any(|it| *it == name || it == bare)
        };
        others
            .into_iter()
            .filter(|it| strings(it.1).iter().any(is_imported))
            .map(|it| it.0.clone())
            .collect()
    }
}

/// A requirement for the version of a package that the project uses, or just its name.
pub(crate) fn pinned_requirement(repo: &RepoTree, dir: &str, name: &str) -> String {
    let locked = ["uv.lock", "poetry.lock", "pdm.lock"].iter().find_map(|lock| {
        let text = repo.text(dir, lock);
        let (_, rest) = text.split_once(&format!("\nname = \"{name}\"\nversion = \""))?;
        Some(format!("{name}=={}", rest.split('"').next()?))
    });
    let declared = || {
        let is_listing = |file: &&str| {
            file.matches('/').count() < 2
                && (file.ends_with(".txt") && crate::is_manifest(Path::new(file))
                    || in_list("pyproject.toml setup.cfg", file))
        };
        let requirement = pattern!(
            r#"(?m)(?:^\s*|["'])([\w.-]+)(?:\[[^\]]*\])?\s*((?:[=~<>!]=|[<>])\s*\d[\w.*]*(?:\s*,\s*[=~<>!]+\s*\d[\w.*]*)*)"#
        );
        repo.below(dir).filter(is_listing).take(MAX_FILES_READ).find_map(|file| {
            let text = repo.text(dir, file);
            let found = requirement.captures_iter(&text).find(|it| package_name(&it[1]) == name)?;
            Some(format!("{name}{}", found[2].replace(' ', "")))
        })
    };
    locked.or_else(declared).or_else(|| pre_commit::pinned(repo, name)).unwrap_or(name.to_owned())
}

//! What a Python project says that its tests need, in any of the usual places.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::files;

const TEST_NAMES: &[&str] = &["test", "tests", "testing"];
/// These often bring documentation and release tools too, so they are the second choice.
const DEV_NAMES: &[&str] = &["dev", "develop", "development"];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Needs {
    /// Whether the project is itself a package.
    pub installable: bool,
    pub extras: Vec<String>,
    pub groups: Vec<String>,
    /// Requirements spelled out, those of the groups included.
    pub packages: Vec<String>,
    pub files: Vec<String>,
}

impl Needs {
    pub fn read(dir: &Path) -> Self {
        let manifest = files::toml(&dir.join("pyproject.toml"));
        let mut needs = Self::named(dir, &manifest, TEST_NAMES);
        if needs == Self::default() {
            needs = Self::named(dir, &manifest, DEV_NAMES);
        }
        needs.installable = dir.join("setup.py").is_file()
            || manifest["build-system"].is_object()
            || manifest["project"].is_object() && dir.join("src").is_dir();
        if !needs.installable {
            let project = &manifest["project"];
            needs.packages.extend(strings(&project["dependencies"]));
            for extra in &needs.extras {
                needs.packages.extend(strings(&project["optional-dependencies"][extra]));
            }
        }
        if dir.join("requirements.txt").is_file() {
            needs.files.push("requirements.txt".to_owned());
        }
        needs
    }

    pub fn is_empty(&self) -> bool {
        !self.installable && self.packages.is_empty() && self.files.is_empty()
    }

    fn named(dir: &Path, manifest: &Value, names: &[&str]) -> Self {
        let legacy = files::text(&dir.join("setup.py")) + &files::text(&dir.join("setup.cfg"));
        let legacy = legacy.replace(['"', '\'', ' '], "").replace('=', ":");
        let legacy_extras = legacy.split_once("extras_require").map_or("", |_| &legacy);
        let mut needs = Self::default();
        for &name in names {
            if manifest["project"]["optional-dependencies"][name].is_array()
                || legacy_extras
                    .split(['\n', '{', ','])
                    .any(|it| it.starts_with(&format!("{name}:")))
            {
                needs.extras.push(name.to_owned());
            }
            if manifest["dependency-groups"][name].is_array() {
                needs.groups.push(name.to_owned());
                needs.packages.extend(group(&manifest["dependency-groups"], name));
            }
            // Poetry's version syntax is not pip's, so these go by name alone.
            let poetry = manifest["tool"]["poetry"]["group"][name]["dependencies"].as_object();
            needs.packages.extend(poetry.into_iter().flat_map(|table| table.keys().cloned()));
            let files = [
                format!("requirements-{name}.txt"),
                format!("requirements_{name}.txt"),
                format!("{name}-requirements.txt"),
                format!("{name}_requirements.txt"),
                format!("requirements/{name}.txt"),
                format!("{name}/requirements.txt"),
            ];
            needs.files.extend(files.into_iter().filter(|file| dir.join(file).is_file()));
        }
        needs
    }
}

/// Every file that a requirements file is likely to be, or to include.
pub(super) fn requirements_files(dir: &Path) -> impl Iterator<Item = PathBuf> {
    files::own_files(dir).filter(|file| files::is_requirements(file))
}

fn strings(list: &Value) -> impl Iterator<Item = String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned)
}

/// A dependency group with those that it includes. Only recent versions of pip can do this.
fn group(groups: &Value, name: &str) -> Vec<String> {
    let (mut packages, mut pending, mut seen) = (Vec::new(), vec![name], BTreeSet::new());
    while let Some(name) = pending.pop() {
        if seen.insert(name) {
            packages.extend(strings(&groups[name]));
            let entries = groups[name].as_array().into_iter().flatten();
            pending.extend(entries.filter_map(|entry| entry["include-group"].as_str()));
        }
    }
    packages
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::Fixture;

    #[test]
    fn test_dependencies_are_gathered_from_every_place_and_win_over_dev_ones() {
        let manifest = r#"
            build-system.requires = []
            project.optional-dependencies = { tests = ["a"], dev = ["b"] }
            [dependency-groups]
            test = ["c>=1", { include-group = "base" }]
            base = ["d", { include-group = "test" }]
        "#;
        let fixture = Fixture::new(&[
            ("pyproject.toml", manifest),
            ("requirements/test.txt", ""),
            ("requirements-dev.txt", ""),
        ]);
        let needs = Needs::read(&fixture.dir);
        assert!(needs.installable);
        assert_eq!(needs.extras, ["tests"]);
        assert_eq!(needs.packages, ["c>=1", "d"]);
        assert_eq!(needs.files, ["requirements/test.txt"]);
    }

    #[test]
    fn extras_are_read_from_older_manifests() {
        for (file, text, extra) in [
            ("setup.py", "setup(extras_require={'dev': ['a']})", "dev"),
            ("setup.cfg", "[options.extras_require]\r\ntesting =\r\n  a\r\n", "testing"),
        ] {
            assert_eq!(Needs::read(&Fixture::new(&[(file, text)]).dir).extras, [extra]);
        }
    }
}

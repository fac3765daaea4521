//! Takes the dependencies' ranges and pins out of a manifest, and keeps the rest for comparison.

use hedgerow_formats::in_list;
use serde_json::Value;

use super::{DependencyFile, comparable};

/// Paths to tables of dependencies. `*` is any key.
const CARGO_TABLES: &str = "dependencies dev-dependencies build-dependencies workspace.dependencies \
    target.*.dependencies target.*.dev-dependencies target.*.build-dependencies";
const NPM_TABLES: &str = "dependencies devDependencies optionalDependencies";
const POETRY_TABLES: &str =
    "tool.poetry.dependencies tool.poetry.dev-dependencies tool.poetry.group.*.dependencies";
const PYTHON_LISTS: &str = "project.dependencies project.optional-dependencies.* \
    dependency-groups.* tool.uv.dev-dependencies tool.pdm.dev-dependencies.*";

impl DependencyFile {
    pub(super) fn read_cargo_manifest(&mut self, mut manifest: Value) {
        self.read_tables(&mut manifest, CARGO_TABLES, "=");
        self.rest.push(manifest);
    }

    pub(super) fn read_package_json(&mut self, mut manifest: Value) {
        self.read_tables(&mut manifest, NPM_TABLES, "");
        self.rest.push(manifest);
    }

    pub(super) fn read_pyproject(&mut self, mut manifest: Value) {
        self.read_tables(&mut manifest, POETRY_TABLES, "");
        for path in PYTHON_LISTS.split_whitespace() {
            let lists = at_path(&mut manifest, path).into_iter().filter_map(Value::as_array_mut);
            for entry in lists.flatten() {
                if let Value::String(requirement) = entry {
                    *requirement = self.read_requirement(requirement);
                }
            }
        }
        self.rest.push(manifest);
    }

    pub(super) fn read_requirements(&mut self, text: &str) {
        for line in text.replace("\\\n", " ").lines() {
            let words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
            let line = Vec::from_iter(words.filter(|it| !it.starts_with("--hash="))).join(" ");
            let rest = self.read_requirement(&line);
            // A compiled file is a lock file, whose indirect dependencies come and go.
            let is_locked = rest != line && text.contains("# via");
            self.rest.extend((!rest.is_empty() && !is_locked).then(|| rest.into()));
        }
        self.requirements.retain(|_, _| !text.contains("# via"));
    }

    /// `exact` is what the ecosystem writes before a version to pin it.
    fn read_tables(&mut self, manifest: &mut Value, paths: &str, exact: &str) {
        for path in paths.split_whitespace() {
            let tables = at_path(manifest, path).into_iter().filter_map(Value::as_object_mut);
            for (key, entry) in tables.flatten() {
                let name = entry["package"].as_str().unwrap_or(key).to_owned();
                let range = if entry.is_string() { Some(entry) } else { entry.get_mut("version") };
                // A path, a repository or an alias is not a range.
                let Some(Value::String(range)) = range else { continue };
                if !range.contains([':', '/']) {
                    let pin = range.strip_prefix("==").or(range.strip_prefix(exact));
                    let pin = pin.filter(|it| it.split('.').count() >= 3);
                    self.add_requirement(&name, range, pin);
                    range.clear();
                }
            }
        }
    }

    /// Returns a Python requirement without its range. Anything else is returned as it is.
    fn read_requirement(&mut self, text: &str) -> String {
        let (wanted, marker) = text.split_once(';').unwrap_or((text, ""));
        let wanted = wanted.replace([' ', '(', ')'], "");
        let start = wanted.find(['=', '<', '>', '~', '!']).unwrap_or(wanted.len());
        let (package, range) = wanted.split_at(start);
        if !package.starts_with(char::is_alphanumeric) || package.contains(['@', ':', '/']) {
            return text.to_owned();
        }
        let (name, extras) = package.split_once('[').unwrap_or((package, ""));
        let name = comparable(name);
        self.add_requirement(&name, range, range.strip_prefix("==").map(|it| it.trim_matches('=')));
        format!("{name}[{extras};{}", marker.replace(' ', "").replace('\'', "\""))
    }

    fn add_requirement(&mut self, name: &str, range: &str, pin: Option<&str>) {
        self.requirements.entry(name.to_owned()).or_default().push(range.to_owned());
        let is_version = |it: &&str| {
            it.starts_with(|first: char| first.is_ascii_digit())
                && !it.contains([' ', ',', '*', '|'])
                && !it.split('.').any(|part| in_list("x X", part))
        };
        pin.map(str::trim).filter(is_version).inspect(|version| self.add_version(name, version));
    }
}

fn at_path<'a>(root: &'a mut Value, path: &str) -> Vec<&'a mut Value> {
    path.split('.').fold(vec![root], |values, step| {
        let entries = values.into_iter().filter_map(Value::as_object_mut).flatten();
        entries.filter(|(key, _)| step == "*" || *key == step).map(|(_, value)| value).collect()
    })
}

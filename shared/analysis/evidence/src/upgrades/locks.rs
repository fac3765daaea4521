//! Reads the versions in lock files. An upgrade may add and drop indirect dependencies.

use serde_json::{Value, json};

use super::DependencyFile;

impl DependencyFile {
    /// Cargo, uv, Poetry and PDM all write a `package` table for each package.
    pub(super) fn read_toml_lock(&mut self, lock: &Value, is_cargo: bool) -> Option<()> {
        for package in lock["package"].as_array()? {
            let (name, source) = (package["name"].as_str()?, &package["source"]);
            let is_local = is_cargo && source.is_null()
                || ["editable", "virtual", "directory"].iter().any(|it| source.get(it).is_some())
                || source["type"] == "directory"
                || package.get("path").is_some();
            if is_local {
                self.rest.push(json!([name, package["version"]]));
            } else {
                let source = json!([source, package["git"], package["revision"]]).to_string();
                self.add_locked(name, package["version"].as_str()?, source);
            }
        }
        Some(())
    }

    pub(super) fn read_npm_lock(&mut self, lock: &Value) -> Option<()> {
        self.rest.push(json!([lock["name"], lock["version"]]));
        let Some(packages) = lock["packages"].as_object() else {
            // The first version of the format nests the packages.
            let mut lists = vec![lock["dependencies"].as_object()?];
            while let Some(list) = lists.pop() {
                for (name, package) in list {
                    self.add_npm_package(name, package);
                    lists.extend(package["dependencies"].as_object());
                }
            }
            return Some(());
        };
        for (folder, package) in packages {
            match folder.rsplit_once("node_modules/") {
                Some((_, name)) => self.add_npm_package(name, package),
                None => self.rest.push(json!([folder, package["version"]])),
            }
        }
        Some(())
    }

    pub(super) fn read_other_lock(&mut self, path: &str, text: &str) -> Option<()> {
        for package in hedgerow_packages::locked_in(path, text)? {
            self.add_locked(&package.name, &package.version, format!("{:?}", package.source));
        }
        Some(())
    }

    fn add_npm_package(&mut self, name: &str, package: &Value) {
        // In a registry's address for a package, the part after `/-/` changes with the version.
        let source = package["resolved"].as_str().and_then(|it| it.split("/-/").next());
        if let Some(version) = package["version"].as_str() {
            self.add_locked(name, version, source.unwrap_or_default().to_owned());
        }
    }

    fn add_locked(&mut self, name: &str, version: &str, source: String) {
        self.add_version(name, version);
        self.sources.entry(name.to_owned()).or_default().insert(source);
    }

    /// `go.mod` is both the manifest and the lock file.
    pub(super) fn read_go_mod(&mut self, text: &str) {
        let mut block = None;
        for line in text.lines() {
            let code = line.split_once("//").map_or(line, |(code, _)| code);
            let words = code.split_whitespace().map(|word| word.trim_matches('"'));
            match Vec::from_iter(block.into_iter().chain(words))[..] {
                [directive, "("] => block = Some(directive),
                [_, ")"] => block = None,
                [] | [_] => {}
                ["require", module, version] => self.add_version(module, version),
                ref words => self.rest.push(json!(words)),
            }
        }
    }
}

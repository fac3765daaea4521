//! Turns a `dependency` call into edits: which manifest, which version, and in what style.

use std::cmp::Reverse;

use hedgerow_agent::{DependencyAction, DependencyCall};
use hedgerow_formats::one_line;
use hedgerow_packages::{
    DeclaredDependency, DependencyEdit, DependencyRole, DependencySet, PackageEcosystem,
    PackageRelease, RepoDependencies,
};
use hedgerow_plan::ROOT;
use hedgerow_plan::repo_paths::join;
use hedgerow_project::name_list;
use jiff::Timestamp;

const MAX_NAMED: usize = 10;
const MAX_QUOTED_CHARS: usize = 100;

/// The edits for a call.
#[derive(Debug, PartialEq)]
pub(crate) struct DependencyRequest {
    pub edits: Vec<DependencyEdit>,
    /// The version to lock, unless the call gave a range.
    pub version: Option<String>,
}

/// The named manifest, or else the one that has the package, or else the project's main one.
pub(crate) fn choose_manifest(
    found: &RepoDependencies,
    call: &DependencyCall,
) -> Result<(DependencySet, String), String> {
    let all = found.sets.iter().flat_map(|set| set.manifests.iter().map(move |file| (set, file)));
    let mut places = Vec::from_iter(all);
    let names = |places: &[(&DependencySet, &String)]| {
        let mut names = Vec::from_iter(places.iter().map(|it| it.1.clone()));
        names.dedup();
        name_list(&names, MAX_NAMED)
    };
    let problems =
        String::from_iter(found.unreadable.iter().take(MAX_NAMED).map(|it| format!(" {it}.")));
    let known = names(&places);
    if let Some(file) = call.file.as_deref().map(|it| join(ROOT, it)) {
        places.retain(|(set, it)| **it == file || set.lock_file.as_ref() == Some(&file));
        if places.is_empty() && !known.is_empty() {
            return Err(format!("`file` must be one of {known}.{problems}"));
        }
    }
    if places.is_empty() {
        return Err(format!("There is no manifest for Python, Cargo, Go or npm.{problems}"));
    }
    places.retain(|(set, _)| set.ecosystem().is_name(&call.name));
    let has_it = |(set, file): &(&DependencySet, &String)| {
        set.declarations(&call.name).any(|it| it.file == **file)
    };
    let is_declared = places.iter().any(has_it);
    places.retain(|it| has_it(it) == is_declared);
    let depth = |file: &str| file.trim_start_matches("requirements/").matches('/').count();
    let top = places.iter().map(|it| depth(it.1)).min().unwrap_or_default();
    places.retain(|it| is_declared || depth(it.1) == top);
    let role =
        if call.dev == Some(true) { DependencyRole::Development } else { DependencyRole::Runtime };
    places.sort_by_key(|(set, file)| {
        let has_role = set.declared.iter().any(|it| it.file == **file && it.role == role);
        Reverse((has_role, set.lock_file.is_some()))
    });
    let Some(&(set, file)) = places.first() else {
        let name = one_line(&call.name, MAX_QUOTED_CHARS);
        return Err(format!(
            "`{name}` is not a package's name. URLs, paths and options are not taken."
        ));
    };
    let is_apart = |(other, path): &(&DependencySet, &String)| match is_declared {
        true => !set.manifests.contains(path),
        false => other.ecosystem() != set.ecosystem() || top > 0 && other.dir != set.dir,
    };
    if places.iter().any(is_apart) {
        return Err(format!("Say which manifest with `file`: {}.", names(&places)));
    }
    // A published release would replace the code that the agent is working on.
    let is_own =
        |it: &DependencySet| it.own_packages.contains(&it.ecosystem().normalize(&call.name));
    if found.sets.iter().any(|it| it.ecosystem() == set.ecosystem() && is_own(it)) {
        return Err(format!("{} is this project's own package.", call.name));
    }
    let is_valid = |it: &str| {
        set.ecosystem().is_requirement(it)
            || set.ecosystem() == PackageEcosystem::Go
                && set.ecosystem().is_version(&format!("v{it}"))
    };
    match call.version.as_deref().filter(|it| *it != "latest" && !is_valid(it)) {
        Some(text) => {
            Err(format!("`{}` is not a version or a range.", one_line(text, MAX_QUOTED_CHARS)))
        }
        None => Ok((set.clone(), file.clone())),
    }
}

impl DependencyRequest {
    /// `releases` is empty if the registry cannot be read.
    pub fn new(
        call: &DependencyCall,
        (set, file): (&DependencySet, &str),
        releases: &[PackageRelease],
        not_after: Timestamp,
    ) -> Result<Self, String> {
        let (ecosystem, name) = (set.ecosystem(), call.name.clone());
        let only_in = call.file.as_ref().map(|_| file.to_owned());
        if call.action == DependencyAction::Remove {
            let edit = DependencyEdit::Remove { name, file: only_in, line: None };
            return Ok(Self { edits: vec![edit], version: None });
        }
        let written = call.version.as_deref().filter(|it| !["", "latest"].contains(it));
        let written = written.map(|it| match ecosystem {
            PackageEcosystem::Go => format!("v{}", it.trim_start_matches('v')),
            _ => it.to_owned(),
        });
        let version = match &written {
            Some(range) if !ecosystem.is_version(range) => None,
            Some(version) if releases.is_empty() => Some(version.clone()),
            Some(version) => {
                let is_it = |it: &&PackageRelease| ecosystem.compare(&it.version, version).is_some_and(|it| it.is_eq());
                let release = releases.iter().find(is_it).filter(|it| !it.is_yanked);
                Some(release.ok_or(format!("{name} {version} does not exist, or was withdrawn."))?.version.clone())
            }
            None => Some(newest(set, releases, not_after).ok_or(format!(
                "{name} has no release that is a week old and supports the project's oldest language version."
            ))?),
        };
        let fresh = match (&version, ecosystem) {
            (None, _) => written.clone().unwrap_or_default(),
            (Some(it), PackageEcosystem::Python) if pins(set, file, written.is_some()) => {
                format!("=={it}")
            }
            (Some(it), PackageEcosystem::Python) => format!(">={it}"),
            (Some(it), PackageEcosystem::Npm) => format!("^{it}"),
            (Some(it), _) => it
                .split('+')
                .next()
                .filter(|_| ecosystem == PackageEcosystem::Cargo)
                .unwrap_or(it)
                .to_owned(),
        };
        let declared = set
            .declarations(&name)
            .filter(|it| only_in.as_ref().is_none_or(|file| it.file == *file));
        let declared = Vec::from_iter(declared);
        let is_for_tests = |it: &&DeclaredDependency| it.role == DependencyRole::Development;
        if declared.is_empty() || call.dev == Some(false) && declared.iter().all(is_for_tests) {
            let (file, development) = (Some(file.to_owned()), call.dev == Some(true));
            return Ok(Self {
                edits: vec![DependencyEdit::Add { name, requirement: fresh, file, development }],
                version,
            });
        }
        let edits = declared.into_iter().map(|it| {
            let kept = version
                .as_ref()
                .and_then(|to| ecosystem.requirement_for(&it.requirement, to, false));
            let (file, line, requirement) =
                (Some(it.file.clone()), Some(it.line), kept.unwrap_or(fresh.clone()));
            DependencyEdit::Require { name: name.clone(), file, line, requirement }
        });
        Ok(Self { edits: edits.collect(), version })
    }
}

fn newest(
    set: &DependencySet,
    releases: &[PackageRelease],
    not_after: Timestamp,
) -> Option<String> {
    let is_fit = |it: &&PackageRelease| {
        !it.is_yanked
            && !set.ecosystem().is_prerelease(&it.version)
            && it.supports(set)
            && it.published.is_none_or(|it| it <= not_after)
    };
    releases.iter().rfind(is_fit).map(|it| it.version.clone())
}

/// Whether a Python requirement should be exact: as most in its file are, or as the only way to get
/// a named version where nothing locks it.
fn pins(set: &DependencySet, file: &str, is_named: bool) -> bool {
    let entries =
        set.declared.iter().filter(|it| it.file == file && it.role != DependencyRole::Build);
    let (exact, others): (Vec<_>, Vec<_>) =
        entries.partition(|it| it.pin(set.ecosystem()).is_some());
    exact.len() > others.len() || is_named && set.lock_file.is_none() && !set.is_library
}

#[cfg(test)]
mod tests {
    use hedgerow_packages::read_dependencies;
    use hedgerow_plan::RepoFiles;
    use serde_json::{Value, json};

    use super::*;

    struct ListedFiles(Vec<String>, Vec<&'static str>);

    impl RepoFiles for ListedFiles {
        fn paths(&self) -> &[String] {
            &self.0
        }

        fn read(&self, path: &str) -> Option<String> {
            Some(self.1[self.0.iter().position(|it| it == path)?].to_owned())
        }
    }

    fn chosen(files: &[(&str, &'static str)], mut arguments: Value) -> String {
        arguments["action"] = json!("add");
        let (paths, texts) = files.iter().map(|it| (it.0.to_owned(), it.1)).unzip();
        let found = read_dependencies(&ListedFiles(paths, texts));
        let call = serde_json::from_value(arguments).expect("a call");
        choose_manifest(&found, &call).map_or_else(|problem| problem, |it| it.1)
    }

    #[test]
    fn the_manifest_is_the_one_that_has_the_package_or_its_kind() {
        let files = [
            ("docs/requirements.txt", "c\n"),
            ("pyproject.toml", "[project]\nname = 'shop'\ndependencies = ['a']\n"),
            ("requirements/test.txt", "b\n"),
        ];
        for (arguments, expected) in [
            (json!({"name": "new"}), "pyproject.toml"),
            (json!({"name": "new", "dev": true}), "requirements/test.txt"),
            (json!({"name": "C"}), "docs/requirements.txt"),
            (json!({"name": "new", "file": "../x.txt"}), "`file` must be one of"),
            (json!({"name": "Shop"}), "own package"),
            (json!({"name": "-e ."}), "not a package's name"),
            (json!({"name": "a", "version": "git+https://forge.test/a"}), "not a version"),
        ] {
            let found = chosen(&files, arguments);
            assert!(found.contains(expected), "{found}");
        }
        let mixed = [("Cargo.toml", "[package]"), ("package.json", "{}")];
        assert!(chosen(&mixed, json!({"name": "new"})).starts_with("Say which"));
    }
}

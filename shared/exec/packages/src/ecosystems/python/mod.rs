//! Python packages, whether uv, Poetry, PDM, pip-tools or plain pip manages them.

mod compiled;
mod index;
mod locks;
mod project_files;
mod requirements;

use async_trait::async_trait;
use hedgerow_formats::{file_name, pattern};
use hedgerow_plan::repo_paths::{ancestors, join, parent};
use hedgerow_plan::{Installer, ToolSpec};
use hedgerow_project::Project;
use url::Url;

use super::{
    EcosystemRules, FoundSet, NewDependency, PackageIndex, first_match, items, parse_toml,
    planned_tool,
};
use crate::lock_run::{LockGoal, LockRun};
use crate::read::ManifestReader;
use crate::{
    DeclaredDependency, DependencyError, DependencySet, LockedPackage, PackageEcosystem,
    PackageManager, PackageRelease, PackageSource, RegistryClient, RegistryError, UnreadableFile,
};
use compiled::GeneratedHeader;
pub(crate) use requirements::with_hashes;

const PYTHON: PackageEcosystem = PackageEcosystem::Python;
const LOCK_FILES: [(&str, PackageManager); 3] = [
    ("uv.lock", PackageManager::Uv),
    ("poetry.lock", PackageManager::Poetry),
    ("pdm.lock", PackageManager::Pdm),
];

pub(super) struct PythonRules;

#[async_trait]
impl EcosystemRules for PythonRules {
    fn find(&self, repo: &ManifestReader) -> Vec<FoundSet> {
        let mut sets: Vec<FoundSet> = Vec::new();
        let is_taken = |sets: &[FoundSet], file: &str| {
            sets.iter().flatten().any(|set| set.manifests.iter().any(|it| it == file))
        };
        for dir in repo.folders_with("pyproject.toml setup.cfg") {
            if !is_taken(&sets, &join(dir, "pyproject.toml")) {
                sets.extend(project(repo, dir).transpose());
            }
        }
        let mut plain = Vec::new();
        for file in repo.own_paths().filter(|it| requirements::is_requirements_file(it)) {
            let text = repo.text(file).unwrap_or_default();
            match GeneratedHeader::read(&text) {
                None => plain.push(file),
                Some(header) if header.is_export => {
                    let locked =
                        sets.iter_mut().flatten().filter(|it| it.manager == PackageManager::Uv);
                    let mut above = locked.filter(|it| ancestors(file).any(|dir| dir == it.dir));
                    above.next_back().into_iter().for_each(|it| it.exports.push(file.to_owned()));
                }
                Some(header) => sets.push(header.set(repo, file, &text)),
            }
        }
        plain.retain(|file| !is_taken(&sets, file));
        sets.extend(plain.into_iter().map(|file| {
            let set = DependencySet::new(PackageManager::Pip, parent(file), vec![file.to_owned()]);
            of_requirements(repo, set)
        }));
        sets
    }

    fn declared(&self, file: &str, text: &str) -> Result<Vec<DeclaredDependency>, String> {
        match file_name(file) {
            name if name.ends_with(".toml") => project_files::in_pyproject(file, text),
            "setup.cfg" => project_files::in_setup_cfg(file, text),
            // It is a program, and only running it would tell.
            "setup.py" => Ok(Vec::new()),
            _ => Ok(requirements::declared(file, text)),
        }
    }

    fn lock_names(&self) -> &'static str {
        "uv.lock poetry.lock pdm.lock"
    }

    fn locked(&self, file: &str, text: &str) -> Result<Vec<LockedPackage>, String> {
        match LOCK_FILES.iter().any(|it| it.0 == file_name(file)) {
            true => locks::locked(text),
            false => Ok(compiled::locked(text)),
        }
    }

    fn with_dependency(
        &self,
        file: &str,
        text: &str,
        new: &NewDependency,
    ) -> Result<String, String> {
        match file_name(file) {
            name if name.ends_with(".toml") => project_files::pyproject_with(text, new),
            "setup.cfg" | "setup.py" => Err("add to it by hand".to_owned()),
            _ => requirements::with_dependency(text, new),
        }
    }

    async fn indexes(
        &self,
        client: &RegistryClient,
        set: &DependencySet,
        (_, source): (&str, &PackageSource),
    ) -> Vec<PackageIndex> {
        index::indexes(client, set, source).await
    }

    async fn releases(
        &self,
        client: &RegistryClient,
        index: &Url,
        name: &str,
    ) -> Result<Option<Vec<PackageRelease>>, RegistryError> {
        index::releases(client, index, name).await
    }

    fn tools(&self, project: &Project, set: &DependencySet, lock: &str) -> Vec<Option<ToolSpec>> {
        let exactly = |package: String| ToolSpec {
            installer: Installer::Pip,
            packages: vec![package],
            unless_on_path: None,
        };
        let any = |package: &str, program: &str| {
            let unless_on_path = Some(program.to_owned());
            let latest = ToolSpec { unless_on_path, ..exactly(package.to_owned()) };
            Some(planned_tool(project, set, package).unwrap_or(latest))
        };
        let of_format = locks::tool_for_format(set.manager, lock).map(exactly);
        let tools = match set.manager {
            PackageManager::Uv => [any("uv", "uv"), of_format],
            PackageManager::Pdm => [any("pdm", "pdm"), of_format],
            PackageManager::Poetry => [of_format, any("poetry", "poetry")],
            PackageManager::UvCompile => [any("uv", "uv"), None],
            // pip-compile resolves for the Python that runs it. uv can stand in for any other.
            PackageManager::PipCompile => {
                let python = GeneratedHeader::read(lock).and_then(|it| it.python);
                let is_here = python.is_none_or(|it| project.toolchains().pythons.contains(&it));
                [any("pip-tools", "pip-compile").filter(|_| is_here), any("uv", "uv")]
            }
            _ => return vec![None],
        };
        tools.into_iter().flatten().map(Some).collect()
    }

    async fn check_tool(&self, run: &mut LockRun<'_>) -> Result<(), DependencyError> {
        match run.set.manager {
            PackageManager::PipCompile | PackageManager::UvCompile => compiled::check(run).await,
            _ => Ok(()),
        }
    }

    async fn lock(&self, run: &mut LockRun<'_>, goals: &[LockGoal]) -> Result<(), DependencyError> {
        match run.set.manager {
            PackageManager::Uv => locks::with_uv(run, goals).await,
            PackageManager::Poetry => locks::with_poetry(run, goals).await,
            PackageManager::Pdm => locks::with_pdm(run, goals).await,
            _ => compiled::compile(run, goals).await,
        }
    }

    fn form(&self, file: &str, text: &str) -> String {
        let format = match file_name(file) {
            "uv.lock" => pattern!(r"(?m)^(version = \d+(?:\nrevision = \d+)?)$"),
            "poetry.lock" => pattern!(r"(?m)^(lock-version = .*)$"),
            // Its last part changes with no change of format.
            "pdm.lock" => pattern!(r#"(?m)^(lock_version = "\d+\.\d+)"#),
            _ => return String::new(),
        };
        first_match(format, text).replace('\n', ", ")
    }
}

/// `None` if the folder's files only configure tools.
fn project(repo: &ManifestReader, dir: &str) -> Result<Option<DependencySet>, UnreadableFile> {
    let lock = LOCK_FILES.iter().find(|it| repo.has(&join(dir, it.0)));
    let manager = lock.map_or(PackageManager::Pip, |it| it.1);
    let (main, legacy) = (join(dir, "pyproject.toml"), join(dir, "setup.cfg"));
    let document = repo.document(&main)?;
    let tables =
        [&document["project"], &document["dependency-groups"], &document["tool"]["poetry"]];
    let is_described = tables.iter().any(|it| it.exists());
    let is_legacy = repo.text(&legacy).is_ok_and(|it| it.contains("[options"));
    let has_build = document["build-system"].exists();
    let mut manifests = Vec::from_iter((is_described || has_build).then_some(main));
    if is_legacy && lock.is_none() {
        manifests.insert(if is_described { 1 } else { 0 }, legacy);
    }
    if manifests.is_empty() {
        return Ok(None);
    }
    let mut set = DependencySet::new(manager, dir, manifests);
    set.lock_file = lock.map(|it| join(dir, it.0));
    if manager == PackageManager::Uv {
        let text = repo.text(set.id())?;
        let members = uv_members(&text).map_err(|it| UnreadableFile::new(set.id(), it))?;
        let files = members.iter().map(|it| join(&join(dir, it), "pyproject.toml"));
        let files = Vec::from_iter(files.filter(|it| repo.has(it) && *it != set.manifests[0]));
        set.manifests.extend(files);
    }
    for file in set.manifests.clone() {
        let facts = project_files::facts(repo, parent(&file))?;
        set.own_packages.extend(facts.name);
        set.is_library |= facts.is_library;
        set.least_language = set.least_language.or(facts.least_python);
    }
    set.own_packages.dedup();
    set.indexes = index::of_project(repo, dir, &document);
    Ok(Some(set))
}

fn uv_members(lock: &str) -> Result<Vec<String>, String> {
    // Only a workspace has the list, and parsing a large lock file twice is slow.
    let lock = parse_toml(if lock.contains("\nmembers = [") { lock } else { "" })?;
    let is_member = |name| items(&lock["manifest"]["members"]).any(|it| it == name);
    let members = items(&lock["package"]).filter(|it| is_member(&it["name"]));
    let folders = members.filter_map(|it| it["source"].as_object()?.values().next()?.as_str());
    Ok(folders.map(str::to_owned).collect())
}

/// Gives a set of requirements files the facts of the project that they are in.
fn of_requirements(repo: &ManifestReader, mut set: DependencySet) -> FoundSet {
    let described = |dir: &str| ["pyproject.toml", "setup.cfg", "setup.py"].map(|it| join(dir, it));
    let file = set.id().to_owned();
    if let Some(dir) =
        ancestors(parent(&file)).find(|it| described(it).iter().any(|it| repo.has(it)))
    {
        let facts = project_files::facts(repo, dir).unwrap_or_default();
        // A package may take its dependencies from the file.
        let path = file.strip_prefix(&format!("{dir}/")).unwrap_or(&file);
        let names_it =
            |text: &str| ["'", "\"", ": "].iter().any(|it| text.contains(&format!("{it}{path}")));
        let is_named = described(dir).iter().flat_map(|it| repo.text(it)).any(|it| names_it(&it));
        set.is_library = facts.is_library && (is_named || set.manifests[0].ends_with(".toml"));
        set.least_language = set.least_language.or(facts.least_python);
        set.own_packages.extend(facts.name);
    }
    let mut files = set.files();
    let mut next = 0;
    // An index that an included file names applies to all.
    while let Some(file) = files.get(next).cloned() {
        let text = repo.text(&file)?;
        index::add_options(&mut set.indexes, requirements::options(&text));
        let included = requirements::included(&file, &text).into_iter();
        let included = Vec::from_iter(included.filter(|it| repo.has(it) && !files.contains(it)));
        files.extend(included);
        next += 1;
    }
    Ok(set)
}

/// The requirement that makes a resolver meet a goal. Where the lock file has a later version for
/// another Python or platform, that one stays.
fn constraint(set: &DependencySet, goal: &LockGoal) -> String {
    let (name, Some(to)) = (&goal.name, goal.target()) else { return goal.name.clone() };
    let others = set.versions_of(name).map(|it| it.version.as_str());
    let others = others.filter(|it| Some(*it) != goal.from.as_deref());
    match others.max_by(|a, b| PYTHON.order(a, b)) {
        Some(other) if PYTHON.order(other, to).is_gt() && set.versions_of(name).count() > 1 => {
            format!("{name}<={other}")
        }
        None if goal.is_exact() => format!("{name}=={to}"),
        _ => format!("{name}<={to}"),
    }
}

//! Rust crates: `Cargo.toml`, `Cargo.lock` and sparse registries.

use async_trait::async_trait;
use hedgerow_formats::pattern;
use hedgerow_plan::repo_paths::{ancestors, is_within, join, parent};
use serde_json::Value;
use url::Url;

use super::{
    EcosystemRules, FoundSet, NewDependency, PackageIndex, first_match, items, parse_toml,
};
use crate::lock_run::{LockGoal, LockRun, VersionGoal};
use crate::model::IndexSettings;
use crate::read::ManifestReader;
use crate::spans::{SpannedNode, with_toml_entry};
use crate::version::semantic;
use crate::{
    DeclaredDependency, DependencyError, DependencyRole, DependencySet, LockedPackage,
    PackageEcosystem, PackageManager, PackageRelease, PackageSource, RegistryClient, RegistryError,
};

const TABLES: [(&str, DependencyRole); 5] = [
    ("dependencies", DependencyRole::Runtime),
    ("dev-dependencies", DependencyRole::Development),
    ("dev_dependencies", DependencyRole::Development),
    ("build-dependencies", DependencyRole::Build),
    ("build_dependencies", DependencyRole::Build),
];
const WORKSPACE: &str = "workspace";

pub(super) struct CargoRules;

#[async_trait]
impl EcosystemRules for CargoRules {
    fn find(&self, repo: &ManifestReader) -> Vec<FoundSet> {
        let mut workspaces: Vec<Vec<&str>> = Vec::new();
        for dir in repo.folders_with("Cargo.toml") {
            match workspaces.iter_mut().rfind(|it| is_member(repo, it[0], dir)) {
                Some(members) => members.push(dir),
                None => workspaces.push(vec![dir]),
            }
        }
        workspaces.iter().map(|dirs| workspace(repo, dirs)).collect()
    }

    fn declared(&self, file: &str, text: &str) -> Result<Vec<DeclaredDependency>, String> {
        let document = SpannedNode::toml(text)?;
        let shared = document[WORKSPACE]["dependencies"].children.iter();
        let shared = shared.map(|entry| (entry, WORKSPACE, DependencyRole::Runtime, None));
        let own = entries(&document).filter(|(entry, ..)| !entry[WORKSPACE].is(true));
        let declared = shared.chain(own).map(|(entry, group, role, target)| {
            let mut declared = DeclaredDependency::at(file, text, entry.span.clone(), &entry.key);
            if let Some((range, start)) = entry.located().or(entry["version"].located()) {
                declared = declared.requiring(range, text, start);
            }
            declared.name = entry["package"].owned().unwrap_or(declared.name);
            declared.marker = target.map(str::to_owned);
            declared.source = (entry["path"].owned().map(PackageSource::Path))
                .or(entry["git"].owned().map(PackageSource::Git))
                .or(entry["registry"].owned().map(PackageSource::Registry))
                .unwrap_or_default();
            declared.in_group(group, role)
        });
        Ok(declared.collect())
    }

    /// A workspace's entry has the most important role that a member gives it.
    fn complete(&self, set: &mut DependencySet, repo: &ManifestReader) {
        let documents = Vec::from_iter(set.manifests.iter().flat_map(|it| repo.document(it)));
        for declared in set.declared.iter_mut().filter(|it| it.group == WORKSPACE) {
            let uses = documents.iter().flat_map(entries);
            let uses = uses.filter(|(it, ..)| it.key == declared.key && it[WORKSPACE].is(true));
            declared.role = uses.map(|it| it.2).min().unwrap_or(DependencyRole::Constraint);
        }
    }

    fn lock_names(&self) -> &'static str {
        "Cargo.lock"
    }

    fn locked(&self, _: &str, text: &str) -> Result<Vec<LockedPackage>, String> {
        let lock = parse_toml(text)?;
        let packages = items(&lock["package"]).filter_map(|package| {
            let source = match package["source"].as_str() {
                None => PackageSource::Path(String::new()),
                Some(it) if it.starts_with("git+") => PackageSource::Git(it[4..].to_owned()),
                Some(it) if it.ends_with("/rust-lang/crates.io-index") => Default::default(),
                Some(it) => PackageSource::Registry(it.to_owned()),
            };
            let (name, version) = (package["name"].as_str()?, package["version"].as_str()?);
            Some(LockedPackage::new(name, version, source))
        });
        Ok(packages.collect())
    }

    fn with_dependency(&self, _: &str, text: &str, new: &NewDependency) -> Result<String, String> {
        let document = SpannedNode::toml(text)?;
        if !document["package"].exists() {
            return Err("it has no package; name a member's Cargo.toml".to_owned());
        }
        let table = if new.is_development { "dev-dependencies" } else { "dependencies" };
        let range = if new.requirement.is_empty() { "*" } else { new.requirement };
        let entry = format!("{} = \"{range}\"", new.name);
        Ok(with_toml_entry((text, &document), table, (new.name, &entry)))
    }

    async fn indexes(
        &self,
        client: &RegistryClient,
        set: &DependencySet,
        (_, source): (&str, &PackageSource),
    ) -> Vec<PackageIndex> {
        let operators = settings(&client.registries().cargo_config());
        // Only a sparse registry has pages to read.
        let sparse =
            |url: &str, is_public| PackageIndex::new(url.strip_prefix("sparse+")?, is_public);
        let index = if let PackageSource::Registry(name) = source {
            let url = set.indexes.named.get(name).or(operators.named.get(name)).unwrap_or(name);
            sparse(url, false)
        } else {
            // A replacement may have only what the public registry has.
            let mirror = set.indexes.default.as_ref().or(operators.default.as_ref());
            match mirror.and_then(|it| sparse(it, true)) {
                Some(mirror) => Some(mirror),
                None => {
                    let public = client.public_registries("cargo").await;
                    let index = public.first().map(Url::as_str);
                    index.and_then(|it| PackageIndex::new(it, true))
                }
            }
        };
        Vec::from_iter(index)
    }

    async fn releases(
        &self,
        client: &RegistryClient,
        index: &Url,
        name: &str,
    ) -> Result<Option<Vec<PackageRelease>>, RegistryError> {
        let page = format!("{}/{name}", prefix(name)).to_lowercase();
        let Some((_, page)) = client.page(index, &page, "text/plain").await? else {
            return Ok(None);
        };
        let config = client.shared_page(index, "config.json").await?;
        let config: Value = serde_json::from_slice(&config).unwrap_or_default();
        let lines = page.split(|it| *it == b'\n').flat_map(serde_json::from_slice::<Value>);
        let releases = lines.filter_map(|line| {
            Some(PackageRelease {
                version: line["vers"].as_str()?.to_owned(),
                published: line["pubtime"].as_str().and_then(|it| it.parse().ok()),
                is_yanked: line["yanked"] == true,
                language: line["rust_version"].as_str().map(str::to_owned),
                archive: config["dl"].as_str().and_then(|it| download_url(it, &line)),
                hashes: Vec::new(),
                needs: needs(&line),
            })
        });
        Ok(Some(releases.collect()))
    }

    async fn lock(&self, run: &mut LockRun<'_>, goals: &[LockGoal]) -> Result<(), DependencyError> {
        // Prefer versions that build with the project's `rust-version`.
        run.set_variable("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "fallback");
        run.run(&["cargo", "update", "--workspace"]).await?;
        let locked = run.locked()?;
        let newest = locked.iter().filter(|it| {
            goals.iter().any(|goal| goal.name == it.name && goal.version == VersionGoal::Newest)
        });
        let newest = Vec::from_iter(newest.map(|it| format!("-p={}@{}", it.name, it.version)));
        if !newest.is_empty() {
            run.run_with(&["cargo", "update"], &newest).await?;
        }
        // Cargo takes one exact version at a time, and a move may need another to come first.
        let mut waiting = Vec::from_iter(goals.iter().filter(|it| it.target().is_some()));
        loop {
            let (mut refused, mut failure) = (Vec::new(), None);
            for goal in &waiting {
                match move_to(run, goal).await {
                    Err(error @ DependencyError::Unresolved(_)) => {
                        refused.push(*goal);
                        failure = failure.or(goal.is_exact().then_some(error));
                    }
                    outcome => outcome?,
                }
            }
            if refused.len() == waiting.len() {
                failure.map_or(Ok(()), Err)?;
                return keep_format(run).await;
            }
            waiting = refused;
        }
    }

    fn form(&self, file: &str, text: &str) -> String {
        let lock = if file.ends_with(".lock") { text } else { "" };
        first_match(pattern!(r"(?m)^(version = \d+)$"), lock)
    }
}

async fn move_to(run: &mut LockRun<'_>, goal: &LockGoal) -> Result<(), DependencyError> {
    let (cargo, to) = (PackageEcosystem::Cargo, goal.target().unwrap_or_default());
    let locked = run.locked()?.into_iter().filter(|it| it.name == goal.name);
    let versions = Vec::from_iter(locked.map(|it| it.version));
    // An earlier command may already have moved the package part of the way.
    let related = versions.iter().find(|it| cargo.is_compatible(it, to));
    match related.or(versions.iter().find(|it| Some(*it) == goal.from.as_ref())) {
        Some(now) if !goal.is_met(cargo, now) => {
            let package = format!("-p={}@{now}", goal.name);
            run.run(&["cargo", "update", &package, "--precise", to]).await
        }
        _ => Ok(()),
    }
}

/// Cargo moves a lock file that it changes to the newest format. From the second on, the formats
/// differ only in how they write a git source.
async fn keep_format(run: &LockRun<'_>) -> Result<(), DependencyError> {
    let (old, new) = (run.before.text(run.lock_file()), run.text(run.lock_file())?);
    let mut sources = new.lines().filter(|it| it.starts_with("source = \"git+"));
    if old.contains("\n[metadata]") || !sources.all(|it| old.contains(it)) {
        return Ok(());
    }
    let format = pattern!(r"(?m)^(version = \d+\n\n)");
    run.write(run.lock_file(), &format.replace(&new, first_match(format, &old))).await
}

fn is_member(repo: &ManifestReader, root: &str, dir: &str) -> bool {
    let manifest = |dir| repo.document(&join(dir, "Cargo.toml"));
    let is_excluded = |outer: &SpannedNode| {
        outer[WORKSPACE]["exclude"].texts().iter().any(|it| is_within(dir, &join(root, it)))
    };
    is_within(dir, root)
        && !repo.has(&join(dir, "Cargo.lock"))
        && manifest(root).is_ok_and(|it| it[WORKSPACE].exists() && !is_excluded(&it))
        && manifest(dir).is_ok_and(|it| !it[WORKSPACE].exists())
}

fn workspace(repo: &ManifestReader, dirs: &[&str]) -> FoundSet {
    let (root, manifests) = (dirs[0], Vec::from_iter(dirs.iter().map(|it| join(it, "Cargo.toml"))));
    let mut set = DependencySet::new(PackageManager::Cargo, root, manifests);
    set.lock_file = Some(join(root, "Cargo.lock")).filter(|it| repo.has(it));
    let (top, mut languages) = (repo.document(&set.manifests[0])?, Vec::new());
    for file in &set.manifests {
        let document = repo.document(file)?;
        let field = |key: &str| match &document["package"][key] {
            own if own[WORKSPACE].is(true) => &top[WORKSPACE]["package"][key],
            own => own,
        };
        let is_library = document["lib"].exists() || repo.has(&join(parent(file), "src/lib.rs"));
        set.is_library |= is_library && !field("publish").is(false);
        set.own_packages.extend(field("name").owned());
        languages.extend(field("rust-version").owned());
    }
    set.least_language = languages.into_iter().min_by_key(|it| semantic(it));
    let names = [".cargo/config.toml", ".cargo/config"];
    let mut files = ancestors(root).flat_map(|dir| names.map(|name| join(dir, name)));
    if let Some(text) = files.find_map(|file| repo.text(&file).ok()) {
        set.indexes = settings(&text);
        set.is_vendored = set.indexes.default.as_ref().is_some_and(|it| !it.contains("://"));
    }
    Ok(set)
}

/// Each entry of a package's tables, with its table's name, its role and its platform.
fn entries(
    document: &SpannedNode,
) -> impl Iterator<Item = (&SpannedNode, &'static str, DependencyRole, Option<&str>)> {
    let targets = document["target"].children.iter().map(|it| (it, Some(it.key.as_str())));
    [(document, None)].into_iter().chain(targets).flat_map(|(tables, target)| {
        TABLES.into_iter().flat_map(move |(group, role)| {
            tables[group].children.iter().map(move |entry| {
                let is_optional = role == DependencyRole::Runtime && entry["optional"].is(true);
                (entry, group, if is_optional { DependencyRole::Optional } else { role }, target)
            })
        })
    })
}

/// Reads a `config.toml`. The default is a registry's URL, or a folder of vendored crates.
fn settings(text: &str) -> IndexSettings {
    let Ok(config) = SpannedNode::toml(text) else { return IndexSettings::default() };
    let registries = config["registries"].children.iter();
    let named = registries.filter_map(|it| Some((it.key.clone(), it["index"].owned()?))).collect();
    let default = config["source"]["crates-io"]["replace-with"].text().and_then(|name| {
        let source = &config["source"][name];
        let places =
            [&source["registry"], &source["directory"], &config["registries"][name]["index"]];
        places.into_iter().find_map(SpannedNode::owned)
    });
    IndexSettings { default, named, extra: Vec::new() }
}

/// The folder of a crate's page in the index. Its name is ASCII.
fn prefix(name: &str) -> String {
    let part = |range| name.get(range).unwrap_or_default();
    match name.len() {
        length @ ..3 => length.to_string(),
        3 => format!("3/{}", part(0..1)),
        _ => format!("{}/{}", part(0..2), part(2..4)),
    }
}

fn needs(line: &Value) -> Vec<(String, String)> {
    let all = items(&line["deps"]).filter(|it| it["kind"] != "dev");
    let named = all.filter_map(|it| {
        let name = it["package"].as_str().or(it["name"].as_str())?;
        Some((name.to_owned(), it["req"].as_str()?.to_owned()))
    });
    named.collect()
}

fn download_url(template: &str, line: &Value) -> Option<Url> {
    let (name, version) = (line["name"].as_str()?, line["vers"].as_str()?);
    if !template.contains('{') {
        return format!("{}/{name}/{version}/download", template.trim_end_matches('/'))
            .parse()
            .ok();
    }
    let url = template.replace("{crate}", name).replace("{version}", version);
    let url = url.replace("{prefix}", &prefix(name));
    let url = url.replace("{lowerprefix}", &prefix(name).to_lowercase());
    url.replace("{sha256-checksum}", line["cksum"].as_str().unwrap_or_default()).parse().ok()
}

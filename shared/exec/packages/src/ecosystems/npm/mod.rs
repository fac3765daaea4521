//! JavaScript packages, whether npm, pnpm or Yarn manages them.

mod commands;
mod locks;

use std::collections::BTreeMap;

use async_trait::async_trait;
use hedgerow_formats::yaml::Yaml;
use hedgerow_formats::{file_name, pattern};
use hedgerow_plan::repo_paths::{is_member, join};
use hedgerow_plan::{Installer, ToolSpec};
use hedgerow_project::Project;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{
    EcosystemRules, FoundSet, NewDependency, PackageIndex, first_match, is_among, planned_tool,
};
use crate::lock_run::{LockGoal, LockRun};
use crate::model::IndexSettings;
use crate::read::ManifestReader;
use crate::spans::SpannedNode;
use crate::{
    DeclaredDependency, DependencyError, DependencyRole, DependencySet, LockedPackage,
    PackageEcosystem, PackageManager, PackageRelease, PackageSource, RegistryClient, RegistryError,
    UnreadableFile,
};

const NPM: PackageEcosystem = PackageEcosystem::Npm;
const TABLES: [(&str, DependencyRole); 4] = [
    ("dependencies", DependencyRole::Runtime),
    ("devDependencies", DependencyRole::Development),
    ("optionalDependencies", DependencyRole::Optional),
    ("peerDependencies", DependencyRole::Peer),
];
const LOCK_FILES: [(&str, PackageManager); 4] = [
    ("pnpm-lock.yaml", PackageManager::Pnpm),
    ("yarn.lock", PackageManager::Yarn),
    ("npm-shrinkwrap.json", PackageManager::Npm),
    ("package-lock.json", PackageManager::Npm),
];

pub(super) struct NpmRules;

/// The parts of a package's page that are needed. Old releases have odd values in them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct NpmPage {
    #[serde(rename = "dist-tags")]
    tags: Value,
    time: Value,
    versions: BTreeMap<String, NpmPageVersion>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NpmPageVersion {
    deprecated: Value,
    engines: Value,
    dist: Value,
}

#[async_trait]
impl EcosystemRules for NpmRules {
    fn find(&self, repo: &ManifestReader) -> Vec<FoundSet> {
        let (folders, mut sets) = (repo.folders_with("package.json"), Vec::<FoundSet>::new());
        for dir in &folders {
            let manifest = join(dir, "package.json");
            if !sets.iter().flatten().any(|set| set.manifests.contains(&manifest)) {
                sets.push(workspace(repo, dir, &folders));
            }
        }
        sets
    }

    fn declared(&self, file: &str, text: &str) -> Result<Vec<DeclaredDependency>, String> {
        let (document, mut declared) = (SpannedNode::json(text)?, Vec::new());
        for (group, role) in TABLES {
            for entry in &document[group].children {
                let Some((written, start)) = entry.located() else { continue };
                let mut one = DeclaredDependency::at(file, text, entry.span.clone(), &entry.key);
                let alias = written.strip_prefix("npm:").and_then(locks::split_name);
                let range = alias.map_or(written, |it| it.1);
                one.name = alias.map_or(one.name, |it| it.0.to_owned());
                one.source = locks::source_of_range(range);
                if one.source.is_registry() && !range.starts_with("catalog:") {
                    one = one.requiring(range, text, start + written.len() - range.len());
                }
                declared.push(one.in_group(group, role));
            }
        }
        Ok(declared)
    }

    fn lock_names(&self) -> &'static str {
        "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock"
    }

    fn locked(&self, file: &str, text: &str) -> Result<Vec<LockedPackage>, String> {
        match file_name(file) {
            "pnpm-lock.yaml" => locks::of_pnpm(text),
            "yarn.lock" => Ok(locks::of_yarn(text)?.into_iter().map(|it| it.0).collect()),
            _ => locks::of_npm(text),
        }
    }

    fn with_dependency(&self, _: &str, text: &str, new: &NewDependency) -> Result<String, String> {
        let table = if new.is_development { "devDependencies" } else { "dependencies" };
        with_pair(
            text,
            table,
            new.name,
            if new.requirement.is_empty() { "*" } else { new.requirement },
        )
    }

    async fn indexes(
        &self,
        client: &RegistryClient,
        set: &DependencySet,
        (name, source): (&str, &PackageSource),
    ) -> Vec<PackageIndex> {
        let mut public = client.public_registries("npm").await;
        let locked =
            if let PackageSource::Registry(url) = source { Some(url.as_str()) } else { None };
        if set.manager == PackageManager::Yarn {
            public.extend(client.public_registries("yarn").await);
        }
        let configured = registry_for(client.registries(), set, name);
        let is_public = locked.or(configured.as_deref()).is_none_or(|it| is_among(&public, it));
        let own = locked.filter(|_| !is_public);
        let url = own.or(configured.as_deref()).or(public.first().map(Url::as_str));
        let index = url.and_then(|it| PackageIndex::new(it, is_public)).map(|mut index| {
            // The public registry also has private packages, all of them with a scope.
            let page = index.url.join(name).ok().filter(|_| name.starts_with('@'));
            index.is_public &= !page.is_some_and(|it| client.registries().has_credential_for(&it));
            index
        });
        Vec::from_iter(index)
    }

    async fn releases(
        &self,
        client: &RegistryClient,
        index: &Url,
        name: &str,
    ) -> Result<Option<Vec<PackageRelease>>, RegistryError> {
        let page = client.page(index, &name.replace('/', "%2f"), "application/json").await?;
        let Some((_, page)) = page else { return Ok(None) };
        let page: NpmPage = serde_json::from_slice(&page)
            .map_err(|_| RegistryError::InvalidPage(name.to_owned()))?;
        // A later version is one that its author does not offer yet.
        let latest = page.tags["latest"].as_str();
        let offered = page
            .versions
            .iter()
            .filter(|it| latest.is_none_or(|last| NPM.order(it.0, last).is_le()));
        let releases = offered.map(|(version, about)| PackageRelease {
            version: version.clone(),
            published: page.time[version].as_str().and_then(|it| it.parse().ok()),
            is_yanked: about.deprecated == true
                || about.deprecated.as_str().is_some_and(|it| !it.is_empty()),
            language: about.engines["node"].as_str().map(str::to_owned),
            archive: about.dist["tarball"].as_str().and_then(|it| it.parse().ok()),
            ..PackageRelease::default()
        });
        Ok(Some(releases.collect()))
    }

    fn tools(&self, project: &Project, set: &DependencySet, lock: &str) -> Vec<Option<ToolSpec>> {
        let exactly = |package: &str| ToolSpec {
            installer: Installer::Npm,
            packages: vec![package.to_owned()],
            unless_on_path: None,
        };
        let program = set.manager.program();
        let latest = ToolSpec { unless_on_path: Some(program.to_owned()), ..exactly(program) };
        let planned = planned_tool(project, set, "@yarnpkg/cli-dist").filter(|_| program == "yarn");
        let usual = planned.or(planned_tool(project, set, program)).unwrap_or(latest);
        match (set.manager, first_match(pattern!(r"lockfileVersion: \D?(\d+)"), lock).as_str()) {
            (PackageManager::Npm, _) => vec![None],
            (PackageManager::Pnpm, "5") => vec![Some(usual), Some(exactly("pnpm@7"))],
            (PackageManager::Pnpm, "6") => vec![Some(usual), Some(exactly("pnpm@8"))],
            _ => vec![Some(usual)],
        }
    }

    async fn lock(&self, run: &mut LockRun<'_>, goals: &[LockGoal]) -> Result<(), DependencyError> {
        commands::lock(run, goals).await
    }

    fn form(&self, _: &str, text: &str) -> String {
        let format = pattern!(
            r#"(lockfileVersion"?: [^,\n]+|yarn lockfile v\d+|__metadata:\n  version: \d+)"#
        );
        first_match(format, text).replace('\n', "")
    }
}

fn workspace(repo: &ManifestReader, dir: &str, folders: &[&str]) -> FoundSet {
    let main = join(dir, "package.json");
    let document = repo.document(&main)?;
    if let Some(lock) =
        ["bun.lock", "bun.lockb"].map(|it| join(dir, it)).iter().find(|it| repo.has(it))
    {
        return Err(UnreadableFile::new(lock, "Bun's lock files are not supported"));
    }
    let named = document["packageManager"].text().unwrap_or_default();
    let present = Vec::from_iter(LOCK_FILES.iter().filter(|it| repo.has(&join(dir, it.0))));
    let lock = present.iter().find(|it| named.starts_with(it.1.program())).or(present.first());
    let mut set = DependencySet::new(lock.map_or(PackageManager::Npm, |it| it.1), dir, vec![main]);
    set.lock_file = lock.map(|it| join(dir, it.0));
    if set.manager == PackageManager::Yarn && repo.text(set.id())?.contains("\n__metadata:") {
        set.manager = PackageManager::YarnBerry;
        let cache = join(dir, ".yarn/cache");
        set.is_vendored = repo.has_folder(&cache);
    }
    let yaml =
        |name| Yaml::parse(&repo.text(&join(dir, name)).unwrap_or_default()).unwrap_or_default();
    let listed = &document["workspaces"];
    let patterns = [
        listed.texts(),
        listed["packages"].texts(),
        yaml("pnpm-workspace.yaml")["packages"].texts(),
    ]
    .concat();
    let members = folders.iter().filter(|it| **it != dir && is_member(dir, &patterns, it));
    set.manifests.extend(members.map(|it| join(it, "package.json")));
    for file in &set.manifests {
        let member = repo.document(file)?;
        set.own_packages.extend(member["name"].owned());
        set.is_library |= !member["private"].is(true) && member["version"].exists();
    }
    let least = document["engines"]["node"].text().and_then(|it| NPM.bounds(it).lower);
    set.least_language = least.and_then(|it| Some(crate::version::semantic(&it)?.to_string()));
    set.indexes = settings(&repo.text(&join(dir, ".npmrc")).unwrap_or_default());
    let berry = yaml(".yarnrc.yml");
    let server = |table: &Yaml| Some(table.get("npmRegistryServer")?.text().to_owned());
    set.indexes.default = server(&berry).or(set.indexes.default);
    let scopes = berry["npmScopes"].entries().iter();
    set.indexes
        .named
        .extend(scopes.filter_map(|(scope, it)| Some((format!("@{scope}"), server(it)?))));
    Ok(set)
}

/// The registries in an `.npmrc`.
fn settings(npmrc: &str) -> IndexSettings {
    let mut settings = IndexSettings::default();
    for found in
        pattern!(r#"(?m)^\s*(?:(@[^:\s]+):)?registry\s*=\s*["']?([^"'\s]+)"#).captures_iter(npmrc)
    {
        match found.get(1) {
            Some(scope) => {
                drop(settings.named.insert(scope.as_str().to_owned(), found[2].to_owned()))
            }
            None => settings.default = Some(found[2].to_owned()),
        }
    }
    settings
}

fn operators_settings(registries: &hedgerow_proxy::Registries) -> IndexSettings {
    settings(registries.npmrc().unwrap_or_default())
}

/// `None` if no setting replaces the public registry for this package.
fn registry_for(
    registries: &hedgerow_proxy::Registries,
    set: &DependencySet,
    name: &str,
) -> Option<String> {
    let (scope, operators) =
        (name.split('/').next().unwrap_or_default(), operators_settings(registries));
    let scoped = set.indexes.named.get(scope).or(operators.named.get(scope));
    scoped.or(set.indexes.default.as_ref()).or(operators.default.as_ref()).cloned()
}

/// `package.json` with a key and its value in one of its objects, which is added if need be.
fn with_pair(text: &str, table: &str, key: &str, value: &str) -> Result<String, String> {
    let (document, pair) = (SpannedNode::json(text)?, format!("\"{key}\": \"{value}\""));
    let indent = first_match(pattern!(r"\n([ \t]+)\S"), text);
    let inside = if indent.is_empty() {
        pair.clone()
    } else {
        format!("\n{indent}{indent}{pair}\n{indent}")
    };
    let added = match &document[table] {
        object if !object.children.is_empty() => object.with_entry(text, key, &pair),
        object if object.exists() => object.with_entry(text, key, &inside),
        _ => document.with_entry(text, "", &format!("\"{table}\": {{{inside}}}")),
    };
    added.ok_or_else(|| format!("`{table}` is not an object"))
}

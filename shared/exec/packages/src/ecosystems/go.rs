//! Go modules: `go.mod`, which is also the lock file, and module proxies.

use std::ops::Range;

use async_trait::async_trait;
use futures_util::future::try_join_all;
use hedgerow_formats::pattern;
use hedgerow_plan::repo_paths::join;
use serde_json::Value;
use url::Url;

use super::{EcosystemRules, FoundSet, NewDependency, PackageIndex, is_among};
use crate::lock_run::{LockGoal, LockRun, VersionGoal};
use crate::read::ManifestReader;
use crate::spans::{insert_among, located_lines};
use crate::{
    DeclaredDependency, DependencyError, DependencyRole, DependencySet, LockedPackage,
    PackageEcosystem, PackageManager, PackageRelease, PackageSource, RegistryClient, RegistryError,
};

/// A proxy gives a release's date and Go version in a request each, so older ones are not asked for.
const DETAILED_RELEASES: usize = 10;
const GO: PackageEcosystem = PackageEcosystem::Go;

pub(super) struct GoRules;

/// A line of `go.mod`, such as `require m v1.0.0`, or its like inside a block.
struct GoDirective<'a> {
    verb: &'a str,
    /// The words after the verb, each with its position.
    words: Vec<(&'a str, usize)>,
    span: Range<usize>,
    comment: &'a str,
    is_in_block: bool,
}

#[async_trait]
impl EcosystemRules for GoRules {
    fn find(&self, repo: &ManifestReader) -> Vec<FoundSet> {
        let module = |dir: &str| {
            let mut set = DependencySet::new(PackageManager::Go, dir, vec![join(dir, "go.mod")]);
            let text = repo.text(&set.manifests[0])?;
            // A module gets this file with its first dependency.
            set.lock_file = Some(join(dir, "go.sum"));
            set.own_packages.extend(value_of(&text, "module"));
            set.least_language = value_of(&text, "go");
            set.is_library = !repo.has(&join(dir, "main.go"));
            set.is_vendored = repo.has(&join(dir, "vendor/modules.txt"));
            Ok(set)
        };
        repo.folders_with("go.mod").into_iter().map(module).collect()
    }

    fn declared(&self, file: &str, text: &str) -> Result<Vec<DeclaredDependency>, String> {
        let all = directives(text);
        let replacement = |module: &str| {
            let mut lines = all.iter().filter(|it| it.verb == "replace" && it.word(0) == module);
            let mut words = lines.next()?.words.iter().map(|it| it.0).skip_while(|it| *it != "=>");
            let target = words.nth(1)?.to_owned();
            let is_path = target.starts_with(['.', '/']);
            Some(if is_path { PackageSource::Path(target) } else { PackageSource::Url(target) })
        };
        let required = all.iter().filter(|it| it.verb == "require").map(|line| {
            let [(module, _), (version, start)] = line.words[..] else {
                return Err(format!("`{}` is not a requirement", &text[line.span.clone()]));
            };
            let mut declared = DeclaredDependency::at(file, text, line.span.clone(), module);
            declared.source = replacement(module).unwrap_or_default();
            Ok(match line.comment.trim().starts_with("indirect") {
                true => declared.in_group("indirect", DependencyRole::Constraint),
                false => declared.in_group("require", DependencyRole::Runtime),
            }
            .requiring(version, text, start))
        });
        required.collect()
    }

    fn lock_names(&self) -> &'static str {
        "go.mod"
    }

    fn locked(&self, file: &str, text: &str) -> Result<Vec<LockedPackage>, String> {
        let declared = self.declared(file, text)?.into_iter();
        Ok(declared.map(|it| LockedPackage::new(&it.name, &it.requirement, it.source)).collect())
    }

    fn with_dependency(&self, _: &str, text: &str, new: &NewDependency) -> Result<String, String> {
        if new.requirement.is_empty() {
            return Err("a module needs a version, such as v1.2.0".to_owned());
        }
        let (all, entry) = (directives(text), format!("{} {}", new.name, new.requirement));
        let direct =
            all.iter().filter(|it| it.verb == "require" && !it.comment.contains("indirect"));
        let direct = direct.filter(|it| it.is_in_block).map(|it| (it.word(0), it.span.clone()));
        let added = insert_among(text, &Vec::from_iter(direct), (new.name, &entry), false);
        Ok(added.unwrap_or_else(|| format!("{}\n\nrequire {entry}\n", text.trim_end())))
    }

    async fn indexes(
        &self,
        client: &RegistryClient,
        _: &DependencySet,
        (module, _): (&str, &PackageSource),
    ) -> Vec<PackageIndex> {
        let setting = |name| client.registries().setting(name);
        let is_listed =
            |name| setting(name).or(setting("GOPRIVATE")).is_some_and(|it| matches(it, module));
        if is_listed("GONOPROXY") {
            return Vec::new();
        }
        let public = client.public_registries("go").await;
        let proxies = setting("GOPROXY").or(public.first().map(Url::as_str)).unwrap_or_default();
        let proxies = proxies.split([',', '|']).filter_map(|it| {
            // The proxy names loopback with a dot for Go's sake.
            let it = it.replace("//localhost.:", "//localhost:");
            PackageIndex::new(&it, is_among(&public, &it) && !is_listed("GONOSUMDB"))
        });
        proxies.collect()
    }

    /// Go fetches a module that its proxy lacks from the module's own host, which may be private.
    async fn comes_from(&self, client: &RegistryClient, index: &Url, module: &str) -> bool {
        let list = escaped(&format!("{module}/@v/list"));
        client.page(index, &list, "*/*").await.is_ok_and(|page| page.is_some())
    }

    async fn releases(
        &self,
        client: &RegistryClient,
        index: &Url,
        module: &str,
    ) -> Result<Option<Vec<PackageRelease>>, RegistryError> {
        let path = |file: &str| escaped(&format!("{module}/@v/{file}"));
        let text = async |file: String| {
            let page = client.page(index, &path(&file), "*/*").await?;
            Ok::<_, RegistryError>(page.map(|it| String::from_utf8_lossy(&it.1).into_owned()))
        };
        let Some(list) = text("list".to_owned()).await? else { return Ok(None) };
        let mut versions = Vec::from_iter(list.split_whitespace().filter(|it| GO.is_version(it)));
        versions.sort_by(|a, b| GO.order(b, a));
        let mut requests = Vec::new();
        for version in versions.iter().take(DETAILED_RELEASES) {
            requests.extend([text(format!("{version}.info")), text(format!("{version}.mod"))]);
        }
        let details = try_join_all(requests).await?;
        let detail = |at: usize| details.get(at).and_then(Option::as_deref).unwrap_or_default();
        let latest = versions.iter().position(|it| !GO.is_prerelease(it)).unwrap_or_default();
        let retractions = directives(detail(2 * latest + 1));
        let releases = versions.iter().enumerate().map(|(at, version)| {
            let info: Value = serde_json::from_str(detail(2 * at)).unwrap_or_default();
            PackageRelease {
                version: (*version).to_owned(),
                published: info["Time"].as_str().and_then(|it| it.parse().ok()),
                is_yanked: retractions.iter().any(|it| it.retracts(version)),
                language: value_of(detail(2 * at + 1), "go"),
                archive: index.join(&path(&format!("{version}.zip"))).ok(),
                ..PackageRelease::default()
            }
        });
        Ok(Some(releases.collect()))
    }

    async fn lock(&self, run: &mut LockRun<'_>, goals: &[LockGoal]) -> Result<(), DependencyError> {
        run.set_variable("GOWORK", "off");
        let wanted = goals.iter().map(|goal| match &goal.version {
            VersionGoal::Newest => format!("{}@upgrade", goal.name),
            VersionGoal::Exactly(to) | VersionGoal::AtMost(to) => format!("{}@{to}", goal.name),
        });
        let is_new = |it: &LockedPackage| run.set.versions_of(&it.name).next().is_none();
        let added = run.locked()?.into_iter().filter(|it| it.is_direct && is_new(it));
        let added = Vec::from_iter(added.map(|it| format!("{}@{}", it.name, it.version)));
        let wanted = Vec::from_iter(wanted.chain(added.clone()));
        if !wanted.is_empty() {
            run.run_with(&["go", "get"], &wanted).await?;
        }
        // Tidying would drop a new module that no code imports yet.
        match added.is_empty() {
            true => run.run(&["go", "mod", "tidy"]).await,
            false => run.run(&["go", "mod", "download"]).await,
        }
    }

    /// Go raises these lines by itself when a dependency asks for it.
    fn form(&self, _: &str, text: &str) -> String {
        let lines =
            ["go", "toolchain"].map(|verb| Some(format!("{verb} {}", value_of(text, verb)?)));
        Vec::from_iter(lines.into_iter().flatten()).join(", ")
    }
}

impl<'a> GoDirective<'a> {
    fn word(&self, at: usize) -> &'a str {
        self.words.get(at).map_or("", |it| it.0)
    }

    fn retracts(&self, version: &str) -> bool {
        let (low, high) = (self.word(0), self.word(self.words.len().saturating_sub(1)));
        let is_within = GO.order(low, version).is_le() && GO.order(version, high).is_le();
        self.verb == "retract" && is_within
    }
}

fn directives(text: &str) -> Vec<GoDirective<'_>> {
    let (mut block, mut all) = (None, Vec::new());
    for (start, line) in located_lines(text) {
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        let words = pattern!(r#"[()]|[^\s"`()\[\],]+"#).find_iter(code);
        let mut words = Vec::from_iter(words.map(|it| (it.as_str(), start + it.start())));
        let verb = match (block, &words[..]) {
            (_, []) | (None, [_, ("(", _), (")", _)]) => continue,
            (None, [(verb, _), ("(", _)]) => {
                block = Some(*verb);
                continue;
            }
            (Some(_), [(")", _)]) => {
                block = None;
                continue;
            }
            (Some(verb), _) => verb,
            (None, _) => words.remove(0).0,
        };
        let span = start + code.len() - code.trim_start().len()..start + code.trim_end().len();
        all.push(GoDirective { verb, words, span, comment, is_in_block: block.is_some() });
    }
    all
}

fn value_of(text: &str, verb: &str) -> Option<String> {
    directives(text).iter().find(|it| it.verb == verb).map(|it| it.word(0).to_owned())
}

/// A proxy's paths have `!` and a small letter for each capital.
fn escaped(path: &str) -> String {
    let small = |found: &regex::Captures| format!("!{}", found[0].to_lowercase());
    pattern!("[A-Z]").replace_all(path, small).into_owned()
}

/// Whether one of `GOPRIVATE`'s patterns matches the start of a module's path.
fn matches(patterns: &str, module: &str) -> bool {
    let patterns = patterns.split(',').map(|it| it.trim().trim_end_matches('/').to_owned());
    let patterns = Vec::from_iter(patterns.filter(|it| !it.is_empty()));
    let mut prefixes = hedgerow_plan::repo_paths::ancestors(module);
    prefixes.any(|it| hedgerow_plan::repo_paths::is_member(hedgerow_plan::ROOT, &patterns, it))
}

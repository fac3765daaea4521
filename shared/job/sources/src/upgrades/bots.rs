//! What the repository's own upgrade bots look after. A setting that cannot be read counts as
//! covering everything, since a second pull request for one upgrade is worse than none.

use globset::GlobBuilder;
use hedgerow_formats::yaml::Yaml;
use hedgerow_git::LoggedCommit;
use hedgerow_packages::{DependencySet, PackageEcosystem, PackageManager};
use hedgerow_plan::RepoFiles;
use jsonc_parser::ParseOptions;
use serde_json::Value;

const DEPENDABOT_FILES: [&str; 2] = [".github/dependabot.yml", ".github/dependabot.yaml"];
const RENOVATE_FILES: [&str; 7] = [
    "renovate.json",
    ".github/renovate.json",
    ".gitlab/renovate.json",
    ".gitea/renovate.json",
    ".forgejo/renovate.json",
    ".renovaterc",
    ".renovaterc.json",
];

#[derive(Default)]
pub(super) struct UpgradeBots {
    /// `Some(None)` for a file that is not valid.
    dependabot: Option<Option<Yaml>>,
    renovate: Option<Value>,
    has_pre_commit_ci: bool,
}

impl UpgradeBots {
    pub(super) fn read(files: &dyn RepoFiles, has_pre_commit_ci: bool) -> Self {
        let dependabot = DEPENDABOT_FILES.iter().find_map(|path| files.read(path));
        let names =
            RENOVATE_FILES.iter().flat_map(|it| ["", "5", "c"].map(|end| format!("{it}{end}")));
        let renovate = names.filter_map(|path| files.read(&path)).next().map(|text| {
            jsonc_parser::parse_to_serde_value(&text, &ParseOptions::default())
                .unwrap_or(Value::Null)
        });
        let in_package = || {
            let package: Value = serde_json::from_str(&files.read("package.json")?).ok()?;
            package.get("renovate").cloned()
        };
        let dependabot = dependabot.map(|text| Yaml::parse(&text).ok());
        Self { dependabot, renovate: renovate.or_else(in_package), has_pre_commit_ci }
    }

    /// Neither pre-commit.ci nor an organisation's Renovate needs a file, so their commits count.
    pub(super) fn learn_from(&mut self, recent: &[LoggedCommit]) {
        for LoggedCommit { author, message, .. } in recent {
            self.has_pre_commit_ci |=
                author.starts_with("pre-commit-ci") || message.starts_with("[pre-commit.ci]");
            if author.to_lowercase().starts_with("renovate") {
                self.renovate.get_or_insert(Value::Null);
            }
        }
    }

    /// The bot that upgrades the set's direct dependencies.
    pub(super) fn for_set(&self, set: &DependencySet) -> Option<&'static str> {
        use PackageManager::*;
        let (dependabot, renovate): (&str, &[&str]) = match set.manager {
            Uv => ("uv", &["pep621"]),
            UvCompile => ("pip uv", &["pip_requirements", "pip-compile"]),
            PipCompile => ("pip", &["pip_requirements", "pip-compile"]),
            Poetry => ("pip", &["poetry"]),
            // Dependabot does not write PDM's lock file.
            Pdm => ("", &["pep621"]),
            Pip if set.id().ends_with(".toml") => ("pip uv", &["pep621", "poetry"]),
            Pip => ("pip uv", &["pip_requirements", "pip_setup", "setup-cfg"]),
            Cargo => ("cargo", &["cargo"]),
            Go => ("gomod", &["gomod"]),
            Npm | Pnpm | Yarn | YarnBerry => ("npm", &["npm"]),
        };
        let mut folders = vec![set.dir.as_str(), parent(set.id())];
        if matches!(set.manager, Pip | PipCompile | UvCompile) && set.id().ends_with(".txt") {
            // Dependabot also reads the requirements one folder down.
            folders.push(parent(parent(set.id())));
        }
        let by_dependabot = self.dependabot_covers(dependabot, &folders).then_some("Dependabot");
        by_dependabot.or(renovate.iter().any(|it| self.renovate_covers(it)).then_some("Renovate"))
    }

    /// The bot that upgrades pre-commit's pins.
    pub(super) fn for_hooks(&self) -> Option<&'static str> {
        [
            (self.has_pre_commit_ci, "pre-commit.ci"),
            (self.dependabot_covers("pre-commit", &["."]), "Dependabot"),
            (self.renovate_covers("pre-commit"), "Renovate"),
        ]
        .into_iter()
        .find_map(|(covers, name)| covers.then_some(name))
    }

    /// Whether a bot was told to leave this package alone, which holds for hedgerow too.
    pub(super) fn ignores(&self, ecosystem: PackageEcosystem, name: &str) -> bool {
        let entries = self.dependabot.iter().flatten().flat_map(|it| it["updates"].items());
        let names = match ecosystem {
            PackageEcosystem::Python => ["pip", "uv"],
            PackageEcosystem::Cargo => ["cargo"; 2],
            PackageEcosystem::Go => ["gomod"; 2],
            PackageEcosystem::Npm => ["npm", "bun"],
        };
        let entries = entries.filter(|it| names.contains(&it["package-ecosystem"].text()));
        let ignored =
            entries.flat_map(|it| it["ignore"].items()).map(|it| it["dependency-name"].text());
        let mut ignored =
            ignored.chain(self.renovate.iter().flat_map(|it| texts(&it["ignoreDeps"])));
        ignored.any(|it| ecosystem.normalize(it) == name || matches(it, name, false))
    }

    fn dependabot_covers(&self, ecosystems: &str, folders: &[&str]) -> bool {
        let Some(config) = &self.dependabot else { return false };
        let Some(config) = config else { return true };
        config["updates"].items().iter().any(|entry| {
            let patterns = [entry["directory"].texts(), entry["directories"].texts()].concat();
            let has = |folder: &&str| {
                patterns
                    .iter()
                    .map(|it| it.trim_start_matches("./").trim_matches('/'))
                    .any(|it| matches(if it.is_empty() { "." } else { it }, folder, true))
            };
            ecosystems.split_whitespace().any(|it| it == entry["package-ecosystem"].text())
                && folders.iter().any(has)
        })
    }

    fn renovate_covers(&self, manager: &str) -> bool {
        let Some(config) = &self.renovate else { return false };
        let (only, presets) = (texts(&config["enabledManagers"]), texts(&config["extends"]));
        if config["enabled"] == false || !only.is_empty() && !only.contains(&manager) {
            return false;
        }
        let is_elsewhere = |preset: &&str| preset.contains(['>', '/', '@']);
        // Its manager for pre-commit is off by default.
        config[manager]["enabled"].as_bool().unwrap_or(
            manager != "pre-commit"
                || config.is_null()
                || !only.is_empty()
                || presets.iter().any(|it| it.ends_with(":enablePreCommit") || is_elsewhere(it)),
        )
    }
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(folder, _)| folder)
}

fn matches(pattern: &str, text: &str, is_path: bool) -> bool {
    let glob =
        GlobBuilder::new(pattern).literal_separator(is_path).case_insensitive(!is_path).build();
    glob.is_ok_and(|glob| glob.compile_matcher().is_match(text))
}

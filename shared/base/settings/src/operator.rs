//! The operator's settings, and the order in which the layers apply.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::table::{KeyLocation, SetBy, Setting, canonical, entries};
use crate::value::{FromValue, wrong_type};
use crate::{Environment, ModelName, REPO_FILE, Settings, SettingsError, Strictness, file};

/// The command-line flags that override settings.
#[derive(Debug, Clone, Default)]
pub struct SettingsFlags {
    pub config: Option<PathBuf>,
    pub model: Option<String>,
    pub no_sandbox: bool,
    pub action_review: bool,
    pub review_strictness: Option<String>,
}

impl SettingsFlags {
    fn arguments(&self) -> Vec<String> {
        // Make the path absolute, because the later command may run in another folder.
        let config = self.config.as_ref().and_then(|path| std::path::absolute(path).ok());
        let values = [
            ("--config", config.map(|path| path.display().to_string())),
            ("--model", self.model.clone()),
            ("--review-strictness", self.review_strictness.clone()),
        ];
        let switches = [("--action-review", self.action_review), ("--no-sandbox", self.no_sandbox)];
        let values = values.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        let switches = switches.into_iter().filter(|(_, is_on)| *is_on);
        values.flatten().chain(switches.map(|(flag, _)| flag.to_owned())).collect()
    }
}

/// The operator's file, environment and flags, read and validated once. [`Self::settings`] combines
/// them with a repository's own file.
#[derive(Debug, Clone)]
pub struct OperatorSettings {
    path: PathBuf,
    general: Value,
    repos: Table,
    model: Option<ModelName>,
    no_sandbox: bool,
    action_review: bool,
    strictness: Option<Strictness>,
    arguments: Vec<String>,
}

impl OperatorSettings {
    /// Validates the whole file, so that no repository's table can fail later.
    pub fn load(environment: &Environment, flags: SettingsFlags) -> Result<Self, SettingsError> {
        let arguments = flags.arguments();
        let model = flags.model.map(|name| name.parse::<ModelName>()).transpose();
        let model = model.map_err(|problem| SettingsError::variable("--model", problem))?;
        let (path, bytes) = read(flags.config, environment)?;
        let name = path.display().to_string();
        let mut general = Value::Table(file::parse(&name, &bytes)?);
        let repos = take_repos(&mut general, &KeyLocation::top(&name, SetBy::Operator))?;
        let strictness = flags.review_strictness.map(|word| Strictness::from_value(&word.into()));
        let operator = Self {
            path,
            general,
            repos,
            arguments,
            model: model.or_else(|| environment.model.clone()),
            no_sandbox: flags.no_sandbox,
            action_review: flags.action_review,
            strictness: strictness
                .transpose()
                .map_err(|problem| SettingsError::variable("--review-strictness", problem))?,
        };

        let repos = operator.repos.keys().map(|repo| Some(repo.as_str()));
        for repo in [None].into_iter().chain(repos) {
            for name in operator.settings(repo.as_slice(), None)?.sandbox.setup_secrets {
                environment
                    .variables
                    .text(&name)?
                    .inspect(|secret| environment.redactor().add(secret));
            }
        }
        Ok(operator)
    }

    /// The settings for the repository known by any of `names`, given the content of its
    /// `hedgerow.toml`. With no names and no file, these are the settings of the process.
    pub fn settings(
        &self,
        names: &[&str],
        repo_file: Option<&[u8]>,
    ) -> Result<Settings, SettingsError> {
        let mut settings = Settings::default();
        if let Some(bytes) = repo_file {
            let mut layer = Value::Table(file::parse(REPO_FILE, bytes)?);
            let top = KeyLocation::top(REPO_FILE, SetBy::Repository);
            take_repos(&mut layer, &top)?;
            settings.apply(&layer, &top)?;
        }
        let file = self.path.display().to_string();
        settings.apply(&self.general, &KeyLocation::top(&file, SetBy::Operator))?;
        for (key, layer) in &self.repos {
            if names.iter().any(|name| self.is_key_of(key, name)) {
                settings.apply(layer, &KeyLocation::repo(&file, key))?;
            }
        }
        if let Some(model) = &self.model {
            settings.models.default = Some(model.clone());
        }
        settings.git.signing_key_file =
            settings.git.signing_key_file.map(|path| self.resolve(&path));
        settings.sandbox.read =
            settings.sandbox.read.iter().map(|path| self.resolve(path)).collect();
        settings.sandbox.enabled &= !self.no_sandbox;
        settings.action_review.enabled |= self.action_review;
        settings.action_review.strictness =
            self.strictness.unwrap_or(settings.action_review.strictness);
        Ok(settings)
    }

    /// Whether the operator chose `fleet.poll`, even if as its default.
    pub fn sets_poll_interval(&self) -> bool {
        self.general.get("fleet").is_some_and(|fleet| fleet.get("poll").is_some())
    }

    /// A text that differs whenever a repository's settings could, apart from `[fleet]`.
    pub fn repository_layers(&self) -> String {
        let Self { general, repos, model, no_sandbox, action_review, strictness, .. } = self;
        let general = general.as_table().into_iter().flatten().filter(|(key, _)| *key != "fleet");
        let general = Vec::from_iter(general);
        format!("{general:?} {repos:?} {model:?} {no_sandbox} {action_review} {strictness:?}")
    }

    /// The flags that it was loaded with, for a later command that should have the same settings.
    pub fn arguments(&self) -> &[String] {
        &self.arguments
    }

    /// The operator's file, whether or not it exists.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn is_key_of(&self, key: &str, repo: &str) -> bool {
        let is_same_folder = || {
            let folder = self.resolve(Path::new(key)).canonicalize().ok()?;
            Some(Path::new(repo).is_absolute() && folder == Path::new(repo).canonicalize().ok()?)
        };
        let (key, name) = (without_suffix(key), without_suffix(repo));
        // Forges ignore letter case, and file systems may not.
        let is_same_name = if Path::new(name).is_absolute() {
            key == name
        } else {
            key.eq_ignore_ascii_case(name)
        };
        is_same_name || is_same_folder() == Some(true)
    }

    /// Resolves a path from the file, relative to the file's own folder or to `~`.
    fn resolve(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.path.parent().unwrap_or(Path::new("")).join(path),
        }
    }
}

/// A repository's name without an optional trailing `/` or `.git`.
fn without_suffix(repo: &str) -> &str {
    let repo = repo.trim().trim_end_matches('/');
    repo.strip_suffix(".git").filter(|_| repo.contains(':')).unwrap_or(repo)
}

/// Reads the operator's file. One that was named explicitly must exist, but the default one need
/// not.
fn read(
    flag: Option<PathBuf>,
    environment: &Environment,
) -> Result<(PathBuf, Vec<u8>), SettingsError> {
    let named = flag.or_else(|| environment.config.clone());
    let is_optional = named.is_none();
    let Some(path) = named.or_else(|| environment.default_config.clone()) else {
        return Ok(Default::default());
    };
    match file::read(&path).and_then(|bytes| Ok((std::path::absolute(&path)?, bytes))) {
        Ok(found) => Ok(found),
        Err(error) if is_optional && error.kind() == ErrorKind::NotFound => Ok(Default::default()),
        Err(reason) => {
            Err(SettingsError::Unreadable { what: "the settings".to_owned(), path, reason })
        }
    }
}

fn take_repos(file: &mut Value, top: &KeyLocation) -> Result<Table, SettingsError> {
    let key = entries(file, top)?.keys().find(|key| canonical(key) == "repos").cloned();
    let Some(repos) = key.and_then(|key| file.as_table_mut()?.remove(&key)) else {
        return Ok(Table::new());
    };
    let at = top.child("repos");
    at.check_author(&repos, &[])?;
    match repos {
        Value::Table(repos) => Ok(repos),
        other => Err(at.refuse(wrong_type(r#"tables such as [repos."OWNER/NAME"]"#, &other))),
    }
}

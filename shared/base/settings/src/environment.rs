//! What hedgerow takes from environment variables.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use etcetera::BaseStrategy;
use etcetera::base_strategy::choose_native_strategy;
use hedgerow_formats::Redactor;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::variables::EnvVars;
use crate::{ModelName, SettingsError};

const GITHUB_API_URL: &str = "https://api.github.com";
const GITLAB_URL: &str = "https://gitlab.com";
/// `glab` and GitLab's CI name their server with these.
const GITLAB_HOST_VARIABLES: [&str; 3] = ["GITLAB_HOST", "GL_HOST", "CI_SERVER_HOST"];
const OSV_URL: &str = "https://api.osv.dev";
const OSV_VARIABLE: &str = "HEDGEROW_OSV_URL";
/// The first that is set wins.
const GITHUB_TOKENS: [&str; 3] = ["GITHUB_TOKEN", "GH_TOKEN", "GH_PAT_FOR_ACTIONS"];
const OTHER_SECRETS: [&str; 11] = [
    "GITHUB_APP_KEY",
    "GITEA_TOKEN",
    "GITLAB_TOKEN",
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "HEDGEROW_DATABASE_URL",
    "HEDGEROW_AMQP_URL",
    "HEDGEROW_WEBHOOK_SECRET",
    "HEDGEROW_DASHBOARD_TOKEN",
    "HEDGEROW_NOTIFY_URL",
];
/// Other tools use these to sign `claude` in. hedgerow reads them only to redact them.
const RETIRED_TOKENS: [&str; 2] = ["CLAUDE_ACCESS_TOKEN", "CLAUDE_REFRESH_TOKEN"];
const RETIRED_EXPIRY: &str = "CLAUDE_EXPIRES_AT";

/// The process's configuration and secrets from environment variables. An empty variable counts as
/// unset, and each secret can also come from `NAME_FILE`.
#[derive(Clone)]
pub struct Environment {
    /// The absolute path of the folder for the embedded store, mirrors and workspaces.
    pub home: PathBuf,
    pub database_url: Option<SecretString>,
    pub amqp_url: Option<SecretString>,
    pub github: GitHubEnv,
    pub gitea: GiteaEnv,
    pub gitlab: GitLabEnv,
    pub anthropic: ProviderEnv,
    pub openai: ProviderEnv,
    /// A Claude subscription, for the `claude` program alone.
    pub claude_oauth_token: Option<SecretString>,
    pub webhook_secret: Option<SecretString>,
    pub dashboard_token: Option<SecretString>,
    pub notify: Option<NotifyEnv>,
    /// Where to ask about known vulnerabilities. `None` if the operator turned that off.
    pub osv_url: Option<Url>,
    pub(crate) model: Option<ModelName>,
    pub(crate) config: Option<PathBuf>,
    /// The operator's file when none is named. It need not exist.
    pub(crate) default_config: Option<PathBuf>,
    pub(crate) variables: EnvVars,
}

/// The address and credentials for GitHub.
#[derive(Clone)]
pub struct GitHubEnv {
    pub auth: Option<GitHubAuth>,
    pub api_url: Url,
}

/// How to authenticate to GitHub. An App takes precedence over a token, which is often set for
/// other tools.
#[derive(Debug, Clone)]
pub enum GitHubAuth {
    Token(SecretString),
    App { id: u64, key: SecretString },
}

/// The address and token for Gitea or Forgejo.
#[derive(Clone)]
pub struct GiteaEnv {
    pub url: Option<Url>,
    pub token: Option<SecretString>,
}

/// The address and token for GitLab.
#[derive(Clone)]
pub struct GitLabEnv {
    /// gitlab.com by default. `None` if `GITLAB_URL` is no web address, or is unset although another
    /// tool's variable names a different server, whose token must not go to gitlab.com.
    pub url: Option<Url>,
    pub token: Option<SecretString>,
}

/// The address and API key for one model provider.
#[derive(Clone)]
pub struct ProviderEnv {
    pub api_key: Option<SecretString>,
    /// `None` means the provider's public address.
    pub base_url: Option<Url>,
}

/// Where to send a notice when a task needs a person.
#[derive(Clone)]
pub struct NotifyEnv {
    /// All of it is secret, because a chat service's webhook has its token in the path.
    pub url: SecretString,
    pub format: NotifyFormat,
}

/// The shape of a notice's body.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NotifyFormat {
    Json,
    Slack,
}

impl Environment {
    pub fn from_process() -> Result<Self, SettingsError> {
        let folders = choose_native_strategy().ok();
        let default_config =
            folders.map(|folders| folders.config_dir().join("hedgerow/config.toml"));
        let mut environment = Self { default_config, ..Self::from_map(std::env::vars_os())? };
        if environment.variables.path(OSV_VARIABLE).is_none() {
            environment.osv_url = Url::parse(OSV_URL).ok();
        }
        Ok(environment)
    }

    /// Reads these variables alone, and never looks for the operator's file or for OSV in its usual
    /// place.
    pub fn from_map<K: Into<OsString>, V: Into<OsString>>(
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self, SettingsError> {
        let values =
            variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let variables = EnvVars { values, redactor: Redactor::new() };
        let provider = |name| {
            let api_key = variables.secret(&format!("{name}_API_KEY"))?;
            Ok(ProviderEnv { api_key, base_url: variables.web_url(&format!("{name}_BASE_URL"))? })
        };
        for name in RETIRED_TOKENS {
            variables.secret(name)?;
        }
        let model =
            variables.text("HEDGEROW_MODEL")?.map(|name| name.parse::<ModelName>()).transpose();
        Ok(Self {
            home: home(&variables)?,
            database_url: variables
                .secret_url("HEDGEROW_DATABASE_URL", &["postgres", "postgresql"])?,
            amqp_url: variables.secret_url("HEDGEROW_AMQP_URL", &["amqp", "amqps"])?,
            github: github(&variables)?,
            gitea: GiteaEnv {
                url: variables.web_url("GITEA_URL")?,
                token: variables.secret("GITEA_TOKEN")?,
            },
            gitlab: gitlab(&variables)?,
            anthropic: provider("ANTHROPIC")?,
            openai: provider("OPENAI")?,
            claude_oauth_token: variables.secret("CLAUDE_CODE_OAUTH_TOKEN")?,
            webhook_secret: variables.secret("HEDGEROW_WEBHOOK_SECRET")?,
            dashboard_token: variables.secret("HEDGEROW_DASHBOARD_TOKEN")?,
            notify: notify(&variables)?,
            osv_url: osv_url(&variables)?,
            model: model.map_err(|problem| SettingsError::variable("HEDGEROW_MODEL", problem))?,
            config: variables.path("HEDGEROW_CONFIG"),
            default_config: None,
            variables,
        })
    }

    /// A warning about variables that are set but ignored, if there are any.
    pub fn retired_variables(&self) -> Option<String> {
        let names = RETIRED_TOKENS.into_iter().chain([RETIRED_EXPIRY]);
        let set: Vec<_> = names.filter(|name| self.variables.path(name).is_some()).collect();
        (!set.is_empty()).then(|| {
            format!(
                "hedgerow ignores {}. Run `claude setup-token`, and set CLAUDE_CODE_OAUTH_TOKEN instead.",
                set.join(", ")
            )
        })
    }

    /// The files that secrets were read from.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        let names = self.variables.values.keys().filter_map(|name| name.to_str());
        let of_files = names.filter(|name| name.ends_with("_FILE") && is_secret_variable(name));
        of_files.filter_map(|name| self.variables.path(name)).collect()
    }

    /// A redactor for every secret in the environment, and for the `setup_secrets` of any
    /// [`OperatorSettings`](crate::OperatorSettings) loaded with it. All returned redactors share
    /// their secrets.
    pub fn redactor(&self) -> Redactor {
        self.variables.redactor.clone()
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Environment").field("home", &self.home).finish_non_exhaustive()
    }
}

pub(crate) fn is_secret_variable(name: &str) -> bool {
    let name = name.strip_suffix("_FILE").unwrap_or(name);
    GITHUB_TOKENS.contains(&name) || OTHER_SECRETS.contains(&name) || RETIRED_TOKENS.contains(&name)
}

fn home(variables: &EnvVars) -> Result<PathBuf, SettingsError> {
    let usual = || Some(choose_native_strategy().ok()?.data_dir().join("hedgerow"));
    let home = variables.path("HEDGEROW_HOME").or_else(usual);
    home.and_then(|home| std::path::absolute(home).ok()).ok_or_else(|| {
        SettingsError::variable(
            "HEDGEROW_HOME",
            "is needed, as no data folder was found; set it to an absolute path",
        )
    })
}

fn notify(variables: &EnvVars) -> Result<Option<NotifyEnv>, SettingsError> {
    const FORMAT: &str = "HEDGEROW_NOTIFY_FORMAT";
    let format = match variables.text(FORMAT)?.map(|text| text.to_lowercase()).as_deref() {
        None | Some("json") => NotifyFormat::Json,
        Some("slack") => NotifyFormat::Slack,
        Some(_) => return Err(SettingsError::variable(FORMAT, "must be json or slack")),
    };
    let url = variables.secret_url("HEDGEROW_NOTIFY_URL", &["https", "http"])?;
    Ok(url.map(|url| {
        variables.redactor.add(url.expose_secret());
        NotifyEnv { url, format }
    }))
}

fn osv_url(variables: &EnvVars) -> Result<Option<Url>, SettingsError> {
    match variables.text(OSV_VARIABLE)? {
        Some(text) if text.eq_ignore_ascii_case("off") => Ok(None),
        _ => variables.web_url(OSV_VARIABLE),
    }
}

fn gitlab(variables: &EnvVars) -> Result<GitLabEnv, SettingsError> {
    let mut named = GITLAB_HOST_VARIABLES.iter().filter_map(|name| variables.path(name));
    let is_elsewhere = named.any(|host| !host.ends_with("gitlab.com"));
    let usual = Url::parse(GITLAB_URL).ok().filter(|_| !is_elsewhere);
    // Other tools accept other forms, and only a command that uses GitLab should fail over one.
    let url = variables.web_url("GITLAB_URL").ok().and_then(|url| url.or(usual));
    Ok(GitLabEnv { url, token: variables.secret("GITLAB_TOKEN")? })
}

fn github(variables: &EnvVars) -> Result<GitHubEnv, SettingsError> {
    // Read every token, so that the unused ones are redacted too.
    let tokens =
        GITHUB_TOKENS.iter().map(|name| variables.secret(name)).collect::<Result<Vec<_>, _>>()?;
    let auth = match (variables.text("GITHUB_APP_ID")?, variables.secret("GITHUB_APP_KEY")?) {
        (None, None) => tokens.into_iter().flatten().next().map(GitHubAuth::Token),
        (Some(id), Some(key)) => {
            let wrong = |_| {
                SettingsError::variable(
                    "GITHUB_APP_ID",
                    "must be the App ID, a number, from the App's settings page",
                )
            };
            Some(GitHubAuth::App { id: id.parse().map_err(wrong)?, key })
        }
        _ => {
            return Err(SettingsError::variable(
                "GITHUB_APP_ID",
                "and GITHUB_APP_KEY_FILE go together; set both, or neither",
            ));
        }
    };
    let usual = || Url::parse(GITHUB_API_URL).expect("GitHub's address is a URL");
    Ok(GitHubEnv { auth, api_url: variables.web_url("GITHUB_API_URL")?.unwrap_or_else(usual) })
}

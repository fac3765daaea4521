//! A repository's address and credentials, and the classification of its errors.

use std::fmt;
use std::path::{Path, PathBuf};

use hedgerow_sandbox::{CommandExit, CommandOutput};
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::GitError;
use crate::command::GitCommand;

/// The credential helper. It contains the variables' names, so no secret is on a command line.
const HELPER: &str = r#"!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$HEDGEROW_GIT_USER" "$HEDGEROW_GIT_PASSWORD"; }; f"#;
const STALL_TIMEOUT: &[&str] = &["http.lowSpeedLimit=1", "http.lowSpeedTime=120"];

const DENIED: &[&str] = &[
    "authentication failed",
    "could not read username",
    "could not read password",
    "permission denied",
    "permission to ",
    "access denied",
    "host key verification failed",
    "dubious ownership",
    "returned error: 401",
    "returned error: 403",
    // Forges say this of a private repository too.
    "repository not found",
    "' not found",
];
const UNREACHABLE: &[&str] = &[
    "unable to access",
    "unable to connect",
    "unable to look up",
    "could not read from remote",
    "connection reset",
    "unexpected disconnect",
    "early eof",
    "hung up",
    "rpc failed",
    "expected flush",
];

/// A repository to fetch from and push to. It is displayed without any secret.
#[derive(Clone)]
pub struct Remote {
    /// A URL, or the path of a bare repository, a checkout or a linked worktree.
    pub url: String,
    /// For HTTP. Without them, git uses the user's own credential helpers.
    pub credentials: Option<GitCredentials>,
}

/// A user name and a password or token, for git over HTTP.
#[derive(Clone, Debug)]
pub struct GitCredentials {
    pub user: String,
    pub password: SecretString,
}

impl Remote {
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), credentials: None }
    }

    pub(crate) fn local_path(&self) -> Option<PathBuf> {
        if self.url.starts_with("file://") {
            return Url::parse(&self.url).ok()?.to_file_path().ok();
        }
        // Git's own rule: a colon before any slash means a host.
        let has_host = self.url.split('/').next().is_some_and(|start| start.contains(':'));
        if has_host { None } else { std::path::absolute(Path::new(&self.url)).ok() }
    }

    fn http_url(&self) -> Option<Url> {
        Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
    }

    /// The credentials given, or else those inside the URL.
    fn effective_credentials(&self) -> Option<GitCredentials> {
        self.credentials.clone().or_else(|| {
            let url = self.http_url()?;
            let password = percent_decoded(url.password()?).into();
            Some(GitCredentials { user: percent_decoded(url.username()), password })
        })
    }

    /// Ends the options, and names the remote.
    pub(crate) fn address(&self, command: GitCommand) -> GitCommand {
        let command = command.arg("--");
        match self.local_path() {
            Some(path) => command.arg(path),
            None if self.effective_credentials().is_some() => command.arg(self.to_string()),
            None => command.arg(&self.url),
        }
    }

    /// Adds the stall timeout and the credentials. Call it before setting the subcommand.
    pub(crate) fn connect(&self, command: GitCommand) -> GitCommand {
        let command = command.settings(STALL_TIMEOUT);
        let (Some(url), Some(credentials)) = (self.http_url(), self.effective_credentials()) else {
            return command;
        };
        // The empty helper disables the user's own, which would store the password. Scoping ours to
        // the origin keeps the password from any host that it redirects to.
        let helper = format!("credential.{}.helper={HELPER}", url.origin().ascii_serialization());
        command
            .settings(&["credential.helper=", &helper])
            .env("HEDGEROW_GIT_USER", &credentials.user)
            .env("HEDGEROW_GIT_PASSWORD", credentials.password.expose_secret())
    }

    /// The output of git and the remote, with secrets removed.
    pub(crate) fn message(&self, output: &CommandOutput) -> String {
        let mut message = output.text().trim().to_owned();
        if let Some(url) = self.http_url().filter(|url| !url.username().is_empty()) {
            message = message.replace(&format!("{}@", url.username()), "");
        }
        match self.effective_credentials() {
            Some(GitCredentials { password, .. }) if !password.expose_secret().is_empty() => {
                message.replace(password.expose_secret(), "[secret]")
            }
            _ => message,
        }
    }

    pub(crate) fn failure(&self, command: &str, output: &CommandOutput) -> GitError {
        let (remote, message) = (self.to_string(), self.message(output));
        let lowercase = message.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| lowercase.contains(sign));
        if output.exit == CommandExit::TimedOut {
            GitError::Unreachable { remote, message: format!("`git {command}` timed out") }
        } else if says(DENIED) {
            GitError::Denied { remote, message }
        } else if says(UNREACHABLE) && !says(&["no space left"]) {
            GitError::Unreachable { remote, message }
        } else {
            GitError::Failed { command: format!("{command} {remote}"), message }
        }
    }
}

fn percent_decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(mut url) = self.http_url() else { return f.write_str(&self.url) };
        url.set_password(None).and_then(|()| url.set_username("")).map_err(|()| fmt::Error)?;
        f.write_str(url.as_str())
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Remote({self})")
    }
}

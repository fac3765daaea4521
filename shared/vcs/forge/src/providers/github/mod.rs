//! GitHub, Enterprise Server included.

mod actions;
mod api;
mod app;
mod checks;
mod ci;
mod client;
mod fingerprints;
mod listing;
mod people;

use hedgerow_settings::{Environment, GitHubAuth};
use http::{HeaderMap, Method};
use secrecy::SecretString;
use url::Url;

pub(crate) use self::app::GitHubApp;
pub(crate) use self::client::API_VERSION;
use super::{github_like, webhook};
use crate::http::{ApiAuth, ApiEndpoint, ApiProfile};
use crate::{ForgeFactory, ForgeProvider, RepoAddress, reconcile};

const PROFILE: ApiProfile = ApiProfile {
    name: "GitHub",
    url_variable: "GITHUB_API_URL",
    token_variable: "GITHUB_TOKEN",
    git_user: github_like::GIT_USER,
    repo_path: github_like::repo_path,
    page_size: ("per_page", 100),
    permission,
    connect: client::connect,
};

pub(crate) struct GitHubProvider;

impl ForgeProvider for GitHubProvider {
    fn id(&self) -> &'static str {
        "github"
    }

    fn web_url(&self, environment: &Environment) -> Option<Url> {
        Some(web_url_of(&environment.github.api_url))
    }

    fn factory(&self, environment: &Environment) -> Result<ForgeFactory, &'static str> {
        let auth = match environment.github.auth.clone() {
            Some(GitHubAuth::Token(token)) => ApiAuth::Token(token),
            Some(GitHubAuth::App { id, key }) => ApiAuth::App(GitHubApp::new(id, key)),
            None => return Err("GITHUB_TOKEN, or GITHUB_APP_ID and GITHUB_APP_KEY_FILE"),
        };
        let root = &environment.github.api_url;
        let endpoint = ApiEndpoint::new(
            &PROFILE,
            &web_url_of(root),
            root.as_str(),
            auth,
            environment.redactor(),
        );
        Ok(reconcile::factory(endpoint, &Self))
    }

    fn is_signed(&self, secret: &SecretString, headers: &HeaderMap, body: &[u8]) -> bool {
        webhook::is_signed(&[webhook::HUB_SIGNATURE], secret, headers, body)
    }

    fn repo_to_poll(&self, headers: &HeaderMap, body: &[u8]) -> Option<RepoAddress> {
        webhook::repo_to_poll(self.id(), &["x-github-event"], headers, body)
    }
}

fn web_url_of(api: &Url) -> Url {
    let mut web = api.clone();
    match api.path().trim_end_matches('/').strip_suffix("/api/v3") {
        // Enterprise Server serves its API and its pages from one host.
        Some(path) => web.set_path(path),
        None => {
            let _ = web.set_host(api.host_str().map(|host| host.trim_start_matches("api.")));
        }
    }
    web
}

fn permission(method: &Method, path: &str) -> String {
    let name = match path.split('/').skip(4).collect::<Vec<_>>()[..] {
        _ if method == Method::POST && path.ends_with("/graphql") => {
            return "the permissions `Pull requests: write` and `Contents: write`".to_owned();
        }
        ["issues"] | ["issues", _] => "Issues",
        ["issues", _, "comments"] => {
            let access = if method == Method::GET { "read" } else { "write" };
            return format!(
                "the permission `Pull requests: {access}`, or for an issue `Issues: {access}`"
            );
        }
        ["pulls" | "issues" | "labels", ..] => "Pull requests",
        ["check-runs", ..] | ["commits", _, "check-runs"] => "Checks",
        ["commits", _, "status"] | ["statuses", _] => "Commit statuses",
        ["actions", ..] => "Actions",
        ["branches", ..] => "Contents",
        _ => return "access to the repository, with `Metadata: read`".to_owned(),
    };
    let access = if method == Method::GET { "read" } else { "write" };
    format!("the permission `{name}: {access}`")
}

//! GitLab, hosted or one's own. Its responses are converted to the shapes in `models`, so the
//! reconciler calls a merge request a pull request, and a note a comment.
//!
//! GitLab runs a line such as `/merge` in any description or note, with the author's rights. So
//! every text that is sent from here goes through `escape_quick_actions`.

mod access;
mod diffs;
mod issues;
mod listing;
mod merge_requests;
mod models;
mod notes;
mod pipelines;
mod statuses;
mod threads;
mod webhook;

use hedgerow_settings::Environment;
use http::{HeaderMap, Method};
use secrecy::SecretString;
use url::Url;

use crate::http::{ApiAuth, ApiEndpoint, ApiProfile, plain_client, url_encoded};
use crate::{ForgeFactory, ForgeItem, ForgeProvider, RepoAddress, reconcile};

const PROFILE: ApiProfile = ApiProfile {
    name: "GitLab",
    url_variable: "GITLAB_URL",
    token_variable: "GITLAB_TOKEN",
    // An OAuth token works only with this name, and other tokens with any.
    git_user: "oauth2",
    repo_path: project_path,
    page_size: ("per_page", 100),
    permission,
    connect: plain_client,
};

pub(crate) struct GitLabProvider;

impl ForgeProvider for GitLabProvider {
    fn id(&self) -> &'static str {
        "gitlab"
    }

    fn has_subgroups(&self) -> bool {
        true
    }

    fn pull_sign(&self) -> char {
        '!'
    }

    fn web_url(&self, environment: &Environment) -> Option<Url> {
        environment.gitlab.url.clone()
    }

    /// Logs know a project by such a URL as a plain git remote, and would lose its tasks.
    fn owns_web_urls(&self) -> bool {
        false
    }

    fn factory(&self, environment: &Environment) -> Result<ForgeFactory, &'static str> {
        let (web, token) = match (&environment.gitlab.url, environment.gitlab.token.clone()) {
            (Some(web), Some(token)) => (web, token),
            (Some(_), None) => return Err("GITLAB_TOKEN, and GITLAB_URL for a server of your own"),
            (None, Some(_)) => {
                return Err("GITLAB_URL to your server's address, starting with https://");
            }
            (None, None) => return Err("GITLAB_URL and GITLAB_TOKEN"),
        };
        let root = format!("{}/api/v4", web.as_str().trim_end_matches('/'));
        let endpoint =
            ApiEndpoint::new(&PROFILE, web, &root, ApiAuth::Token(token), environment.redactor());
        Ok(reconcile::factory(endpoint, &Self))
    }

    fn is_signed(&self, secret: &SecretString, headers: &HeaderMap, body: &[u8]) -> bool {
        webhook::is_authentic(secret, headers, body)
    }

    fn repo_to_poll(&self, _: &HeaderMap, body: &[u8]) -> Option<RepoAddress> {
        RepoAddress::hosted(self.id(), &webhook::project_to_poll(body)?).ok()
    }
}

fn project_path(slug: &str) -> String {
    format!("/projects/{}", url_encoded(slug))
}

/// Its path below the project's, in the API. Its page is at `/-` and the same.
fn item_path(item: ForgeItem) -> String {
    match item {
        ForgeItem::Issue(number) => format!("/issues/{number}"),
        ForgeItem::Pull(number) => format!("/merge_requests/{number}"),
    }
}

fn permission(method: &Method, path: &str) -> String {
    match (path.starts_with("/projects/"), method == Method::GET) {
        (false, _) => "the scope api",
        (true, true) => "the scope api, and access to the project",
        (true, false) => "the scope api, and the Developer role in the project",
    }
    .to_owned()
}

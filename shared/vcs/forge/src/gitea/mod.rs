//! Gitea, and so Forgejo.

mod host;
mod writers;

use hedgerow_settings::Environment;
use http::{HeaderMap, Method};
use secrecy::SecretString;
use url::Url;

use crate::api::{ApiAuth, ApiEndpoint, ApiProfile, plain_client};
use crate::hosted::{self, webhook};
use crate::{ForgeFactory, ForgeProvider, RepoAddress};

const DIALECT: ApiProfile = ApiProfile {
    name: "Gitea",
    url_variable: "GITEA_URL",
    token_variable: "GITEA_TOKEN",
    page_size: ("limit", 50),
    permission,
    connect: plain_client,
};

pub(crate) struct GiteaProvider;

impl ForgeProvider for GiteaProvider {
    fn id(&self) -> &'static str {
        "gitea"
    }

    fn web_url(&self, environment: &Environment) -> Option<Url> {
        environment.gitea.url.clone()
    }

    fn factory(&self, environment: &Environment) -> Result<ForgeFactory, &'static str> {
        let (web, token) = match (&environment.gitea.url, environment.gitea.token.clone()) {
            (Some(web), Some(token)) => (web, token),
            (Some(_), None) => return Err("GITEA_TOKEN"),
            (None, Some(_)) => return Err("GITEA_URL"),
            (None, None) => return Err("GITEA_URL and GITEA_TOKEN"),
        };
        let root = format!("{}/api/v1", web.as_str().trim_end_matches('/'));
        let site =
            ApiEndpoint::new(&DIALECT, web, &root, ApiAuth::Token(token), environment.redactor());
        Ok(hosted::opener(site, &Self))
    }

    fn is_signed(&self, secret: &SecretString, headers: &HeaderMap, body: &[u8]) -> bool {
        let signatures =
            [webhook::HUB_SIGNATURE, ("x-gitea-signature", ""), ("x-forgejo-signature", "")];
        webhook::is_signed(&signatures, secret, headers, body)
    }

    fn repo_to_poll(&self, headers: &HeaderMap, body: &[u8]) -> Option<RepoAddress> {
        webhook::hint(self.id(), &["x-gitea-event", "x-forgejo-event"], headers, body)
    }
}

fn permission(method: &Method, path: &str) -> String {
    let scope = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        ["user"] => return "the scope read:user".to_owned(),
        ["teams", ..] => return "the scope read:organization".to_owned(),
        ["repos", _, _, "issues" | "labels", ..] => "issue",
        _ => "repository",
    };
    let access = if method == Method::GET { "read" } else { "write" };
    format!("the scope {access}:{scope}, and {access} access to the repository")
}

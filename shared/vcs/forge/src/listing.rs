//! All the repositories of one owner: how they are named, and what a listing says about each.

use hedgerow_domain::RepoId;
use hedgerow_settings::Environment;
use url::Url;

use crate::{PROVIDERS, RepoAddress, RepoAddressError, WebUrls};

/// What a forge says about one repository.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ListedRepo {
    /// The forge's own id, which a rename or a transfer does not change.
    pub id: u64,
    /// `owner/name`, in lower case.
    pub slug: String,
    pub topics: Vec<String>,
    pub is_fork: bool,
    pub is_archived: bool,
    pub is_empty: bool,
    /// Whether the credentials may push a branch and open a pull request.
    pub is_writable: bool,
}

/// The id of the organisation that `KIND:OWNER/*` names. `None` if `text` is not meant as that.
pub fn organisation_id(text: &str, hosts: &WebUrls) -> Result<Option<RepoId>, RepoAddressError> {
    let is_hosted = |(kind, _): (&str, &str)| PROVIDERS.iter().any(|it| it.id() == kind);
    let refusal = || RepoAddressError::Organisation(text.to_owned());
    let owner = match (text.split_once(':').is_some_and(is_hosted), text.strip_suffix("/*")) {
        (true, Some(owner)) => owner,
        (true, None) if text.contains('*') => return Err(refusal()),
        (false, Some(_)) => return Err(refusal()),
        (_, None) => return Ok(None),
    };
    // An owner's name is valid if a repository's address can start with it.
    let inside = RepoAddress::parse(&format!("{owner}/x"), hosts).map_err(|_| refusal())?;
    let inside = inside.to_string();
    let owner = inside.strip_suffix("/x").ok_or_else(refusal)?;
    Ok(Some(RepoId::new(format!("{owner}/*"))))
}

/// The address on the forge `kind` of the repository that plain git reaches at `remote`, if that
/// is on the forge's host.
pub fn hosted_address_of(remote: &str, kind: &str, environment: &Environment) -> Option<RepoId> {
    let web = PROVIDERS.iter().find(|it| it.id() == kind)?.web_url(environment)?;
    let url = match remote.contains("://") {
        true => Url::parse(remote),
        false => Url::parse(&format!("ssh://{}", remote.replacen(':', "/", 1))),
    };
    let url = url.ok()?;
    url.host_str()?.eq_ignore_ascii_case(web.host_str()?).then_some(())?;
    let path = match url.scheme() {
        "http" | "https" if url.port() != web.port() => return None,
        "http" | "https" => url.path().strip_prefix(web.path().trim_end_matches('/'))?,
        _ => url.path(),
    };
    let slug = path.trim_matches('/').trim_end_matches(".git").to_lowercase();
    Some(RepoId::new(format!("{kind}:{slug}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_remote_on_the_forges_host_has_a_hosted_address() {
        let variables = [("HEDGEROW_HOME", "/home"), ("GITEA_URL", "https://example.org/git/")];
        let environment = Environment::from_map(variables).unwrap();
        let hosted = |remote| hosted_address_of(remote, "gitea", &environment);
        for remote in [
            "git@example.org:Acme/tool.git",
            "ssh://git@example.org:2222/acme/tool",
            "https://example.org/git/acme/tool.git",
        ] {
            assert_eq!(hosted(remote), Some(RepoId::new("gitea:acme/tool")), "{remote}");
        }
        for remote in ["git@other.org:acme/tool", "https://example.org:81/git/a/b", "/srv/a/b"] {
            assert_eq!(hosted(remote), None, "{remote}");
        }
    }

    #[test]
    fn an_organisation_is_a_forge_an_owner_and_a_star() {
        let hosts = WebUrls::of(&Environment::from_map([("HEDGEROW_HOME", "/home")]).unwrap());
        let parse = |text| organisation_id(text, &hosts).map_err(|error| error.to_string());
        assert_eq!(parse("github:Acme/*"), Ok(Some(RepoId::new("github:acme/*"))));
        assert_eq!(parse("github:acme/tool"), Ok(None));
        for wrong in
            ["acme/*", "github:/*", "github:*/*", "github:../*", "gitea:a/b/*", "gitea:a/b-*"]
        {
            assert!(parse(wrong).unwrap_err().contains("OWNER/*"), "{wrong}");
        }
    }
}

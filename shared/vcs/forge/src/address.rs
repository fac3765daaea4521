//! Parses the ways of naming a repository into one canonical address.

use std::cmp::Reverse;
use std::fmt;
use std::path::{Path, PathBuf};

use hedgerow_settings::Environment;
use url::Url;

use crate::{ForgeProvider, PROVIDERS};

/// A repository's canonical address. It displays as the text that the event log stores.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RepoAddress {
    /// An absolute path or a URL.
    Git(String),
    /// A provider's [id](crate::ForgeProvider::id), and `owner/name` in lower case. On GitLab, the
    /// owner may be `group/subgroup`.
    Hosted { kind: &'static str, slug: String },
}

/// Why a text does not name a usable repository.
#[derive(Debug, thiserror::Error)]
pub enum RepoAddressError {
    #[error("`{0}` does not name a repository: write it as OWNER/NAME")]
    Slug(String),
    #[error(
        "`{0}` does not name an organisation: write it as FORGE:OWNER/*, as in github:acme/*. `repo add` chooses names with --include"
    )]
    Organisation(String),
    #[error("cannot open the repository at {path}: {cause}{hint}")]
    NoFolder { path: String, cause: std::io::Error, hint: String },
    #[error("{} is not a git repository: run `git init` there and make a first commit", .0.display())]
    NotGit(PathBuf),
    #[error("the path {} is not valid UTF-8: rename it", .0.display())]
    NotUtf8(PathBuf),
    #[error(
        "the repository's URL contains a password, which would be stored in the event log: \
             leave it out, and give it to git's credential helper"
    )]
    Password,
    #[error("git cannot fetch from a {0}:// URL")]
    Scheme(String),
}

/// Each configured forge's web URL, for recognising the addresses of its pages.
#[derive(Clone, Debug)]
pub struct WebUrls(Vec<(&'static str, Url)>);

impl WebUrls {
    pub fn of(environment: &Environment) -> Self {
        let mut urls: Vec<_> = PROVIDERS
            .iter()
            .filter(|kind| kind.owns_web_urls())
            .filter_map(|kind| Some((kind.id(), kind.web_url(environment)?)))
            .collect();
        // Longest path first: one forge may be served from a subpath of another's host.
        urls.sort_by_key(|(_, web_url)| Reverse(web_url.path().len()));
        Self(urls)
    }
}

impl RepoAddress {
    pub fn parse(text: &str, hosts: &WebUrls) -> Result<Self, RepoAddressError> {
        if let Some((kind, rest)) = split_provider(text) {
            return Self::hosted(kind, rest);
        }
        match Url::parse(text) {
            Ok(url) if text.contains("://") => Self::from_url(text, &url, hosts),
            _ if is_scp_like(text) => Ok(Self::Git(text.trim_end_matches('/').to_owned())),
            _ => Self::from_path(Path::new(text)),
        }
    }

    /// The inverse of `to_string`.
    pub fn from_canonical(text: &str) -> Self {
        match split_provider(text) {
            Some((kind, slug)) => Self::Hosted { kind, slug: slug.to_owned() },
            None => Self::Git(text.to_owned()),
        }
    }

    pub(crate) fn hosted(kind: &'static str, text: &str) -> Result<Self, RepoAddressError> {
        Ok(Self::Hosted { kind, slug: slug(text, has_subgroups(kind))? })
    }

    /// How a text on the forge refers to one of this repository's pull requests: `#7`, or `!7`.
    pub fn pull_reference(&self, number: u64) -> String {
        let kind = match self {
            Self::Hosted { kind, .. } => provider(kind),
            Self::Git(_) => None,
        };
        format!("{}{number}", kind.map_or('#', |kind| kind.pull_sign()))
    }

    /// How the operator's settings name it: `owner/name`, or the path or URL.
    pub fn key(&self) -> &str {
        match self {
            Self::Git(key) | Self::Hosted { slug: key, .. } => key,
        }
    }

    pub fn local_path(&self) -> Option<&Path> {
        matches!(self, Self::Git(_))
            .then(|| Path::new(self.key()))
            .filter(|path| path.is_absolute())
    }

    fn from_url(text: &str, url: &Url, hosts: &WebUrls) -> Result<Self, RepoAddressError> {
        if url.password().is_some() {
            return Err(RepoAddressError::Password);
        }
        for (kind, web_url) in &hosts.0 {
            if let Some(path) = path_on(url, web_url) {
                return Self::hosted(kind, &path);
            }
        }
        match (url.scheme(), url.to_file_path()) {
            ("file", Ok(path)) => Self::from_path(&path),
            ("http" | "https" | "ssh" | "git", _) => {
                Ok(Self::Git(text.trim_end_matches('/').to_owned()))
            }
            (scheme, _) => Err(RepoAddressError::Scheme(scheme.to_owned())),
        }
    }

    /// A folder within a checkout names that checkout, as it does to git.
    fn from_path(given: &Path) -> Result<Self, RepoAddressError> {
        let path = given.canonicalize().map_err(|cause| {
            let path = given.display().to_string();
            let hint = match slug(&path, false) {
                Ok(_) => {
                    let each = PROVIDERS.iter().map(|kind| format!("{}:{path}", kind.id()));
                    format!(". For a hosted one, write {}", each.collect::<Vec<_>>().join(" or "))
                }
                Err(_) => String::new(),
            };
            RepoAddressError::NoFolder { path, cause, hint }
        })?;
        let is_root = |folder: &&Path| {
            let is_bare = folder.join("HEAD").is_file() && folder.join("objects").is_dir();
            folder.join(".git").exists() || (is_bare && !folder.ends_with(".git"))
        };
        let root =
            path.ancestors().find(is_root).ok_or_else(|| RepoAddressError::NotGit(path.clone()))?;
        let root = root.to_str().ok_or_else(|| RepoAddressError::NotUtf8(path.clone()))?;
        Ok(Self::Git(root.to_owned()))
    }
}

impl fmt::Display for RepoAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Git(url) => f.write_str(url),
            Self::Hosted { kind, slug } => write!(f, "{kind}:{slug}"),
        }
    }
}

fn split_provider(text: &str) -> Option<(&'static str, &str)> {
    let (id, rest) = text.split_once(':')?;
    Some((provider(id)?.id(), rest))
}

fn provider(id: &str) -> Option<&'static dyn ForgeProvider> {
    PROVIDERS.iter().copied().find(|kind| kind.id() == id)
}

fn has_subgroups(id: &str) -> bool {
    provider(id).is_some_and(|kind| kind.has_subgroups())
}

/// The first two segments of a web URL's path below `web_url`, if it is a page of that forge.
fn path_on(url: &Url, web_url: &Url) -> Option<String> {
    let host = url.host_str().map(|host| host.trim_start_matches("www."));
    let same_host = url.scheme().starts_with("http")
        && host == web_url.host_str()
        && url.port() == web_url.port();
    let below = url.path().strip_prefix(web_url.path().trim_end_matches('/'))?.strip_prefix('/')?;
    same_host.then(|| below.split('/').take(2).collect::<Vec<_>>().join("/"))
}

fn slug(text: &str, has_subgroups: bool) -> Result<String, RepoAddressError> {
    let slug = text.trim_end_matches('/').trim_end_matches(".git").to_lowercase();
    let is_name = |part: &str| {
        !part.trim_matches('.').is_empty()
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    let depth = slug.split('/').count();
    match (depth == 2 || depth > 2 && has_subgroups) && slug.split('/').all(is_name) {
        true => Ok(slug),
        false => Err(RepoAddressError::Slug(text.to_owned())),
    }
}

/// `git@host:path`. As for git, a slash before the colon makes it a folder.
fn is_scp_like(text: &str) -> bool {
    let remote = text.split_once(':').filter(|(host, path)| {
        !host.is_empty() && !host.contains('/') && !host.starts_with('-') && !path.starts_with(':')
    });
    remote.is_some() && !Path::new(text).exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<String, String> {
        let variables = [("HEDGEROW_HOME", "/home"), ("GITEA_URL", "https://example.org/gitea/")];
        let hosts = WebUrls::of(&Environment::from_map(variables).unwrap());
        RepoAddress::parse(text, &hosts)
            .map(|address| address.to_string())
            .map_err(|error| error.to_string())
    }

    #[test]
    fn every_spelling_of_a_repository_gives_one_address() {
        for text in [
            "github:Acme/Tool",
            "https://github.com/acme/tool.git",
            "https://www.github.com/acme/tool/pull/7",
        ] {
            assert_eq!(parse(text).unwrap(), "github:acme/tool");
        }
        assert_eq!(parse("https://example.org/gitea/acme/tool/").unwrap(), "gitea:acme/tool");
        for text in ["https://example.org/other/tool.git", "git@github.com:acme/tool.git"] {
            assert_eq!(parse(text).unwrap(), text);
        }
    }

    #[test]
    fn only_gitlab_has_subgroups_and_its_urls_are_plain_git() {
        let url = "https://example.org/Acme/tools/x.y";
        let variables = [
            ("HEDGEROW_HOME", "/home"),
            ("GITLAB_URL", "https://example.org"),
            ("GITLAB_TOKEN", "a-token"),
        ];
        let hosts = WebUrls::of(&Environment::from_map(variables).unwrap());
        let address = RepoAddress::parse("gitlab:Acme/tools/x.y", &hosts).unwrap();
        assert_eq!(address.to_string(), "gitlab:acme/tools/x.y");
        assert_eq!(address.pull_reference(7), "!7");
        assert_eq!(RepoAddress::parse(url, &hosts).unwrap(), RepoAddress::Git(url.into()));
        for wrong in ["github:acme/tools/x", "gitlab:acme", "gitlab:acme/../x", "gitlab:acme//x"] {
            assert!(parse(wrong).unwrap_err().contains("OWNER/NAME"), "{wrong}");
        }
    }

    #[test]
    fn a_folder_within_a_checkout_names_the_checkout() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().display().to_string();
        assert!(parse(&root).unwrap_err().contains("not a git repository"));
        for inner in [".git", "src"] {
            std::fs::create_dir(folder.path().join(inner)).unwrap();
            assert_eq!(parse(&format!("{root}/{inner}/")).unwrap(), root);
        }
        assert_eq!(parse(&format!("file://{root}")).unwrap(), root);
    }

    #[test]
    fn a_wrong_address_is_refused_with_its_cause() {
        assert!(parse("github:acme").unwrap_err().contains("OWNER/NAME"));
        assert!(parse("github:../x").unwrap_err().contains("OWNER/NAME"));
        assert!(parse("acme/tool").unwrap_err().contains("write github:acme/tool"));
        assert!(parse("ext::sh -c true").unwrap_err().contains("cannot open"));
        let error = parse("https://me:hunter2@example.org/x.git").unwrap_err();
        assert!(error.contains("credential helper") && !error.contains("hunter2"));
    }
}

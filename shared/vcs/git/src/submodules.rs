//! Checks out a workspace's submodules, only from the repository's own host or local checkout.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hedgerow_domain::CommitId;

use crate::command::fields;
use crate::{GitError, Mirror, NotFetched, Remote, Result};

const MAX_SUBMODULES: usize = 200;

pub(crate) struct Submodule {
    /// From the root of the outermost repository.
    pub path: PathBuf,
    pub commit: CommitId,
    pub source: Option<Remote>,
}

impl Mirror {
    /// `root` is a checkout of `commit`. Returns what could not be fetched.
    pub(crate) async fn fill_submodules(
        &self,
        root: &Path,
        commit: &CommitId,
        remote: &Remote,
    ) -> Result<Vec<NotFetched>> {
        let mut pending = self.submodules(Path::new(""), commit, remote).await?;
        let (mut missing, mut filled) = (Vec::new(), 0);
        while let Some(Submodule { path, commit, source }) = pending.pop() {
            let cause = match source {
                None => "it is neither on the repository's host nor initialised locally".to_owned(),
                Some(_) if filled == MAX_SUBMODULES => {
                    format!("only {MAX_SUBMODULES} submodules are fetched")
                }
                Some(_) if !is_plain_folder(root, &path) => {
                    "its path goes through a symbolic link".into()
                }
                Some(source) => match self.fetch_commit(&source, &commit).await {
                    Ok(()) => {
                        let lfs = self.fetch_lfs(&source, &commit).await?.into_iter();
                        missing.extend(lfs.map(|it| NotFetched { path: path.join(it.path), ..it }));
                        self.checkout(root.join(&path), &commit).await?;
                        pending.extend(self.submodules(&path, &commit, &source).await?);
                        filled += 1;
                        continue;
                    }
                    Err(error @ GitError::Unreachable { .. }) => return Err(error),
                    Err(error) => error.to_string(),
                },
            };
            let reason = format!("the submodule is empty, because {cause}");
            missing.push(NotFetched { path, reason });
        }
        Ok(missing)
    }

    pub(crate) async fn submodules(
        &self,
        parent: &Path,
        commit: &CommitId,
        remote: &Remote,
    ) -> Result<Vec<Submodule>> {
        let entries = self.submodule_entries(commit.as_str()).await?;
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        // With no readable `.gitmodules`, nothing is printed, and no submodule has an address.
        let list = self.local().git("config -z --list --no-includes --blob");
        let urls = urls_by_path(&list.arg(format!("{commit}:.gitmodules")).output().await?.stdout);
        let mut found = Vec::new();
        for (path, entry) in entries {
            let source = match remote.local_path() {
                Some(root) => (is_plain_folder(&root, &path)
                    && root.join(&path).join(".git").exists())
                .then(|| Remote::new(root.join(&path).to_string_lossy())),
                None => urls
                    .get(&path)
                    .and_then(|url| on_same_host(remote, url))
                    .map(|url| Remote { url, credentials: remote.credentials.clone() }),
            };
            let commit = entry.object.as_str().parse()?;
            found.push(Submodule { path: parent.join(path), commit, source });
        }
        Ok(found)
    }

    /// Fetches one commit and its history, and leaves the branches alone.
    pub async fn fetch_commit(&self, source: &Remote, commit: &CommitId) -> Result<()> {
        if self.has_commit(commit).await? {
            return Ok(());
        }
        let _lock = self.lock().await?;
        self.download(source, &[&format!("{commit}:refs/submodules/{commit}")]).await
    }
}

pub(crate) fn is_plain_folder(root: &Path, path: &Path) -> bool {
    let mut steps = path.ancestors().filter(|step| !step.as_os_str().is_empty());
    steps.all(|step| root.join(step).symlink_metadata().is_ok_and(|found| found.is_dir()))
}

fn urls_by_path(config: &[u8]) -> BTreeMap<PathBuf, String> {
    let settings: BTreeMap<_, _> =
        fields(config).filter_map(|field| str::from_utf8(field).ok()?.split_once('\n')).collect();
    let pair = |(key, path): (&&str, &&str)| {
        let url = settings.get(format!("{}.url", key.strip_suffix(".path")?).as_str())?;
        Some((PathBuf::from(path), (*url).to_owned()))
    };
    settings.iter().filter_map(pair).collect()
}

/// Splits an address into its scheme and authority, and its path.
fn split_address(url: &str) -> Option<(&str, &str)> {
    let path_start = match url.split_once("://") {
        Some((scheme, rest)) => scheme.len() + "://".len() + rest.find('/')? + 1,
        None => url.find(':')? + 1,
    };
    Some(url.split_at(path_start))
}

/// The host in the first part of an address, without the scheme, user or port.
fn host_name(start: &str) -> &str {
    let authority = start.split_once("://").map_or(start, |(_, rest)| rest);
    let host = authority.rsplit('@').next().unwrap_or(authority).trim_end_matches(['/', ':']);
    let is_port = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    host.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(host, |(name, _)| name)
}

/// A submodule's full address, if it is on the host of `parent`. It always gets `parent`'s
/// protocol, because the available credentials are for that protocol.
fn on_same_host(parent: &Remote, url: &str) -> Option<String> {
    let (host, path) = split_address(&parent.url)?;
    if !url.starts_with("./") && !url.starts_with("../") {
        let (own_host, own_path) = split_address(url)?;
        if own_host == host {
            return Some(url.to_owned());
        }
        // A forge that is served under a path leaves that out of its SSH addresses.
        let is_forge_by_ssh = parent.credentials.is_some() && !url.starts_with("http");
        let above_owner = path.rmatch_indices('/').nth(1).filter(|_| is_forge_by_ssh);
        let root = above_owner.map_or("", |(at, _)| &path[..=at]);
        let is_same = host_name(own_host).eq_ignore_ascii_case(host_name(host));
        return is_same.then(|| format!("{host}{root}{}", own_path.trim_start_matches('/')));
    }
    let mut steps: Vec<_> = path.trim_end_matches('/').split('/').collect();
    for step in url.split('/') {
        match step {
            "." => {}
            ".." => drop(steps.pop()?),
            name => steps.push(name),
        }
    }
    Some(format!("{host}{}", steps.join("/")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_submodule_is_fetched_only_from_its_parents_host() {
        let web = "https://forge.test/team/app.git";
        for (parent, url, expected) in [
            (web, "../lib.git", Some("https://forge.test/team/lib.git")),
            (web, "https://forge.test/other/lib", Some("https://forge.test/other/lib")),
            ("git@forge.test:team/app", "../../x/lib", Some("git@forge.test:x/lib")),
            (web, "git@forge.test:x/lib.git", Some("https://forge.test/x/lib.git")),
            (web, "ssh://git@Forge.test:2222/x/lib", Some("https://forge.test/x/lib")),
            ("git@forge.test:team/app", "https://forge.test/x/lib", Some("git@forge.test:x/lib")),
            (web, "git@other.test:x/lib", None),
            (web, "../../../other.test/lib", None),
            (web, "https://forge.test.other.test/lib", None),
            (web, "https://forge.test@other.test/lib", None),
            (web, "/srv/private.git", None),
            (web, "ext::true", None),
        ] {
            assert_eq!(on_same_host(&Remote::new(parent), url).as_deref(), expected, "{url}");
        }
    }

    #[test]
    fn an_ssh_address_gets_the_path_under_which_the_forge_is_served() {
        let credentials = Some(crate::GitCredentials { user: "a".into(), password: "b".into() });
        let parent = Remote { url: "https://forge.test/git/team/app.git".into(), credentials };
        let found = on_same_host(&parent, "git@forge.test:x/lib.git");
        assert_eq!(found.as_deref(), Some("https://forge.test/git/x/lib.git"));
    }
}

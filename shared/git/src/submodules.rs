//! Fills a workspace's submodules, from places that the repository cannot choose freely.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::call::fields;
use crate::files::SUBMODULE;
use crate::{Commit, GitError, Mirror, Remote, Workspace};

const MAX_SUBMODULES: usize = 200;

/// A submodule whose folder was left empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EmptySubmodule {
    pub path: PathBuf,
    pub reason: String,
}

struct Submodule {
    /// From the root of the outermost repository.
    path: PathBuf,
    commit: Commit,
    source: Option<Remote>,
}

impl Mirror {
    /// Makes `dir` hold exactly `commit`, with submodules at any depth. They are taken from
    /// `remote`'s own host, or from the initialised submodules of a local checkout. `.gitmodules`
    /// could name any address or folder, so others are left empty and returned, as are those that
    /// fail to fetch.
    ///
    /// With the same `record`, a file out of reach of the commands that run in `dir`, the next
    /// checkout writes only what differs.
    pub async fn checkout_with_submodules(
        &self,
        dir: impl AsRef<Path>,
        record: impl AsRef<Path>,
        commit: &Commit,
        remote: &Remote,
    ) -> Result<(Workspace, Vec<EmptySubmodule>), GitError> {
        let workspace = self.checkout_over(dir.as_ref(), record.as_ref(), commit).await?;
        let mut pending = self.submodules(Path::new(""), commit, remote).await?;
        let (mut empty, mut filled) = (Vec::new(), 0);
        while let Some(Submodule { path, commit, source }) = pending.pop() {
            let dir = workspace.dir().join(&path);
            let reason = match source {
                None => "it is neither on the repository's host nor initialised locally".to_owned(),
                Some(_) if filled == MAX_SUBMODULES => format!("the limit is {MAX_SUBMODULES}"),
                Some(_) if !is_plain_folder(workspace.dir(), &path) => "it is behind a link".into(),
                Some(source) => match self.fetch_commit(&source, &commit).await {
                    Ok(()) => {
                        self.checkout(dir, &commit).await?;
                        pending.extend(self.submodules(&path, &commit, &source).await?);
                        filled += 1;
                        continue;
                    }
                    Err(error @ GitError::Unreachable { .. }) => return Err(error),
                    Err(error) => error.to_string(),
                },
            };
            empty.push(EmptySubmodule { path, reason });
        }
        Ok((workspace, empty))
    }

    async fn submodules(
        &self,
        parent: &Path,
        commit: &Commit,
        remote: &Remote,
    ) -> Result<Vec<Submodule>, GitError> {
        let mut entries = self.entries(commit.as_str(), Path::new("")).await?;
        entries.retain(|_, entry| entry.mode == SUBMODULE);
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        // With no readable `.gitmodules`, nothing is printed, and no submodule has an address.
        let list = self.local().git("config -z --list --no-includes --blob");
        let urls = urls_by_path(&list.arg(format!("{commit}:.gitmodules")).output().await?.stdout);
        let mut found = Vec::new();
        for (path, entry) in entries {
            let source = match remote.local_path() {
                Some(top) => (is_plain_folder(&top, &path)
                    && top.join(&path).join(".git").exists())
                .then(|| Remote::new(top.join(&path).to_string_lossy())),
                None => urls
                    .get(&path)
                    .and_then(|url| on_same_host(&remote.url, url))
                    .map(|url| Remote { url, credentials: remote.credentials.clone() }),
            };
            let commit = entry.object.as_str().parse()?;
            found.push(Submodule { path: parent.join(path), commit, source });
        }
        Ok(found)
    }

    async fn fetch_commit(&self, source: &Remote, commit: &Commit) -> Result<(), GitError> {
        if self.has(commit).await? {
            return Ok(());
        }
        let _lock = self.lock().await?;
        self.download(source, &[&format!("{commit}:refs/submodules/{commit}")]).await
    }
}

fn is_plain_folder(top: &Path, path: &Path) -> bool {
    let mut steps = path.ancestors().filter(|step| !step.as_os_str().is_empty());
    steps.all(|step| top.join(step).symlink_metadata().is_ok_and(|found| found.is_dir()))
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

/// A submodule's full address, if it is on the host of `parent`.
fn on_same_host(parent: &str, url: &str) -> Option<String> {
    let path_start = match parent.split_once("://") {
        Some((scheme, rest)) => scheme.len() + "://".len() + rest.find('/')? + 1,
        None => parent.find(':')? + 1,
    };
    let (host, path) = parent.split_at(path_start);
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.starts_with(host).then(|| url.to_owned());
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
            (web, "../../../other.test/lib", None),
            (web, "https://forge.test.other.test/lib", None),
            (web, "https://forge.test@other.test/lib", None),
            (web, "/srv/private.git", None),
            (web, "ext::true", None),
        ] {
            assert_eq!(on_same_host(parent, url).as_deref(), expected, "{url}");
        }
    }
}

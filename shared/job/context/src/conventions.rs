//! Reads a repository's conventions, from the default branch so that a change cannot set its own.

use std::path::Path;

use hedgerow_conventions::{CodeOwnersDialect, Conventions, PastCommit};
use hedgerow_domain::BranchHead;
use hedgerow_forge::RepoAddress;
use hedgerow_formats::decode;
use hedgerow_git::LoggedCommit;

use crate::{RepoContext, Result};

const COMMITS_READ: u32 = 100;
/// Where the forges look for such files, in order.
const FOLDERS: [&str; 4] = [".gitea/", ".github/", "", "docs/"];
const GITLAB_TEMPLATES: &str = ".gitlab/merge_request_templates/";
const EXTENSIONS: [&str; 5] = [".md", ".rst", ".adoc", ".txt", ""];
const MAX_GUIDE_BYTES: usize = 256 * 1024;
/// A larger template would leave the description no room within a forge's limit.
const MAX_TEMPLATE_BYTES: usize = 24 * 1024;
/// GitHub ignores a larger file.
const MAX_CODE_OWNERS_BYTES: usize = 3_000_000;

impl RepoContext {
    pub async fn conventions(&self) -> Result<Conventions> {
        let history = self.mirror.recent_commits(&self.refs.tip, COMMITS_READ).await?.into_iter();
        let past = |LoggedCommit { author, message, paths }| PastCommit { author, message, paths };
        let guide = self.community_file("contributing", MAX_GUIDE_BYTES).await?;
        Ok(Conventions::learn(&Vec::from_iter(history.map(past)), &guide))
    }

    /// Empty if there is none.
    pub async fn pull_request_template(&self) -> Result<String> {
        let address = RepoAddress::from_canonical(self.repo.as_str());
        if matches!(address, RepoAddress::Hosted { kind: "gitlab", .. }) {
            let found = self.first_file(&[GITLAB_TEMPLATES], "default", MAX_TEMPLATE_BYTES).await?;
            if let Some((_, text)) = found {
                return Ok(text);
            }
        }
        self.community_file("pull_request_template", MAX_TEMPLATE_BYTES).await
    }

    /// The owners of the files that a branch changes, as its forge would find them.
    pub async fn code_owners(&self, head: &BranchHead) -> Result<Vec<String>> {
        let dialect = match RepoAddress::from_canonical(self.repo.as_str()) {
            RepoAddress::Git(_) => return Ok(Vec::new()),
            RepoAddress::Hosted { kind: "gitea", .. } => CodeOwnersDialect::Gitea,
            RepoAddress::Hosted { kind: "gitlab", .. } => CodeOwnersDialect::GitLab,
            RepoAddress::Hosted { .. } => CodeOwnersDialect::GitHub,
        };
        for path in dialect.locations().map(Path::new) {
            let file = self.read_if_small(&self.refs.tip, path, MAX_CODE_OWNERS_BYTES).await?;
            let Some(file) = file else { continue };
            let base = self.mirror.tree_of(&head.base).await?;
            let changed = self.mirror.tree_of(&self.content_of(head).await?).await?;
            let paths = self.mirror.changed_paths(&base, &changed).await?;
            let paths = Vec::from_iter(paths.iter().map(|it| it.to_string_lossy().into_owned()));
            return Ok(Vec::from_iter(dialect.owners(&decode(&file).unwrap_or_default(), &paths)));
        }
        Ok(Vec::new())
    }

    /// The text of the first file with this name, in any case. Empty if there is none.
    async fn community_file(&self, name: &str, limit: usize) -> Result<String> {
        Ok(self.named_community_file(name, limit).await?.map(|(_, text)| text).unwrap_or_default())
    }

    /// That file's path and text.
    pub(crate) async fn named_community_file(
        &self,
        name: &str,
        limit: usize,
    ) -> Result<Option<(String, String)>> {
        self.first_file(&FOLDERS, name, limit).await
    }

    async fn first_file(
        &self,
        folders: &[&str],
        name: &str,
        limit: usize,
    ) -> Result<Option<(String, String)>> {
        for folder in folders {
            let names = self.mirror.names_in(&self.refs.tip, Path::new(folder)).await?;
            for wanted in EXTENSIONS.map(|extension| format!("{name}{extension}")) {
                let Some(found) = names.iter().find(|it| it.eq_ignore_ascii_case(&wanted)) else {
                    continue;
                };
                let path = format!("{folder}{}", found.display());
                if let Some(bytes) =
                    self.read_if_small(&self.refs.tip, Path::new(&path), limit).await?
                {
                    return Ok(Some((path, decode(&bytes).unwrap_or_default())));
                }
            }
        }
        Ok(None)
    }
}

//! Lists a branch's commits, and the files that each one changed.

use std::path::PathBuf;

use bstr::ByteSlice;
use hedgerow_domain::CommitId;

use crate::command::{fields, path_from};
use crate::commit_facts::CommitFacts;
use crate::history::MAX_PATH_ARGUMENTS;
use crate::ids::gix_id;
use crate::{Mirror, Result, ids};

/// A commit that a branch adds to its base.
pub struct BranchCommit {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
    pub message: String,
}

impl Mirror {
    /// The commits that `head` has and `base` lacks, oldest first. With `paths`, only those that
    /// change one of them.
    pub async fn commits_between(
        &self,
        base: &CommitId,
        head: &CommitId,
        paths: &[&PathBuf],
    ) -> Result<Vec<BranchCommit>> {
        if paths.is_empty()
            && let Some(commits) = self.line_between(base, head).await?
        {
            return Ok(commits);
        }
        let list = "rev-list --reverse --topo-order --no-commit-header --format=%x00%H%x20%P%n%B";
        let list = self.history_query().git(list).args([&format!("{base}..{head}"), "--"]);
        let printed = list.args(paths.iter().take(MAX_PATH_ARGUMENTS)).run().await?;
        let commit = |entry: &[u8]| {
            let (ids, message) = entry.split_once_str("\n").unwrap_or((entry, &[]));
            let (id, parents) = ids.split_once_str(" ").unwrap_or((ids, &[]));
            let parents = parents.fields_with(|c| c == ' ').map(ids::parse);
            Ok(BranchCommit {
                id: ids::parse(id)?,
                parents: parents.collect::<Result<_>>()?,
                message: String::from_utf8_lossy(message).into_owned(),
            })
        };
        printed.split_str("\0").skip(1).map(commit).collect()
    }

    /// The answer for the usual branch, which is a short line of commits on top of `base`.
    async fn line_between(
        &self,
        base: &CommitId,
        head: &CommitId,
    ) -> Result<Option<Vec<BranchCommit>>> {
        if self.is_shallow() {
            return Ok(None);
        }
        let (base, head) = (gix_id(base.as_str())?, gix_id(head.as_str())?);
        self.with_objects(move |objects| {
            let mut commits = Vec::new();
            for (id, CommitFacts { parents, message, .. }) in objects.line_from(head) {
                let (id, parent) = (id.to_string().parse()?, parents[0].to_string().parse()?);
                commits.push(BranchCommit { id, parents: vec![parent], message: message + "\n" });
                if parents[0] == base {
                    commits.reverse();
                    return Ok(Some(commits));
                }
            }
            Ok(None)
        })
        .await
    }

    /// For a merge, only the files that differ from every parent.
    pub async fn paths_changed_by(&self, commit: &CommitId) -> Result<Vec<PathBuf>> {
        let diff = "diff-tree -r -c -z --root --name-only --no-renames --no-commit-id";
        let printed = self.object_query().git(diff).arg(commit.as_str()).run().await?;
        Ok(fields(&printed).map(path_from).collect())
    }
}

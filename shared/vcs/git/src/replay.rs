//! Recreates a branch's own commits on another base, with nothing from the old base.

use std::path::PathBuf;
use std::slice;

use bstr::ByteSlice;
use hedgerow_domain::CommitId;

use crate::commit::Authorship;
use crate::{CommitIdentity, MergeResult, Mirror, Result, ids};

/// The result of [`Mirror::replay`].
pub struct ReplayedBranch {
    /// Never the new base itself, which would look like a merged branch.
    pub head: CommitId,
    /// Oldest first. Merges are left out.
    pub commits: Vec<ReplayedCommit>,
    /// Files whose changes did not apply. They are as on the new base.
    pub conflicted: Vec<PathBuf>,
}

/// One original commit of a replayed branch, and its replacement.
pub struct ReplayedCommit {
    pub old: CommitId,
    /// `None` if it became empty.
    pub new: Option<CommitId>,
    pub author: String,
    pub paths: Vec<PathBuf>,
}

impl Mirror {
    /// Replays the commits from `base` to `head` on `onto`, keeping their authors and messages. Any
    /// remaining difference, such as a merge's conflict resolutions, goes in a last commit with
    /// `message`.
    pub async fn replay(
        &self,
        (base, head): (&CommitId, &CommitId),
        onto: &CommitId,
        message: &str,
        identity: &CommitIdentity,
    ) -> Result<ReplayedBranch> {
        let list = self.history_query().git("rev-list --reverse --topo-order --no-merges");
        let listed = list.args([head.to_string(), format!("^{base}"), format!("^{onto}")]);
        let (mut last, mut commits) = (onto.clone(), Vec::new());
        for line in listed.run().await?.lines() {
            let old = ids::parse(line)?;
            let Some(parent) = self.first_parent(&old).await? else { continue };
            let (author, message) = self.authorship(&old).await?;
            let tree = self.cherry_pick((&parent, &old), &last).await?.tree;
            let mut new = None;
            if tree != self.tree_of(&last).await? {
                last = self.commit_for(Some(&author), &tree, &[last], &message, identity).await?;
                new = Some(last.clone());
            }
            let paths = self.diff_paths(parent.as_str(), old.as_str(), "").await?;
            commits.push(ReplayedCommit { old, new, author: author.name, paths });
        }
        let MergeResult { tree, conflicted } = self.cherry_pick((base, head), onto).await?;
        if last == *onto || tree != self.tree_of(&last).await? {
            last = self.commit(&tree, &[last], message, identity).await?;
        }
        Ok(ReplayedBranch { head: last, commits, conflicted })
    }

    /// Applies the change between `from` and `to` to `onto`. A file in conflict stays as it is in
    /// `onto`, because conflict markers would quote the old base.
    pub async fn cherry_pick(
        &self,
        (from, to): (&CommitId, &CommitId),
        onto: &CommitId,
    ) -> Result<MergeResult> {
        // Git 2.39 cannot be told a merge's base, so both sides are made its children.
        let (parents, identity) = (slice::from_ref(from), CommitIdentity::default());
        let target = self.tree_of(onto).await?;
        let change = self.commit(&self.tree_of(to).await?, parents, "Change", &identity).await?;
        let onto = self.commit(&target, parents, "Base", &identity).await?;
        let MergeResult { tree, conflicted } = self.merge(&change, &onto).await?;
        Ok(MergeResult { tree: self.overlay(&tree, &target, &conflicted).await?, conflicted })
    }

    /// A commit's author and message.
    async fn authorship(&self, commit: &CommitId) -> Result<(Authorship, String)> {
        let show = "rev-list -1 --no-commit-header --date=raw --format=%an%n%ae%n@%ad%n%B";
        let printed = self.object_query().git(show).arg(commit.as_str()).run().await?;
        let printed = String::from_utf8_lossy(&printed);
        let mut parts = printed.splitn(4, '\n');
        let mut next = || parts.next().unwrap_or_default().to_owned();
        Ok((Authorship { name: next(), email: next(), date: next() }, next()))
    }
}

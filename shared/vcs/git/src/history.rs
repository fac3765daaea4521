//! Ancestry, merges, and whether a branch's change has been merged.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix::revision::plumbing::{Graph, merge_base};
use hedgerow_domain::CommitId;

use crate::command::{failure, fields, path_from};
use crate::ids::gix_id;
use crate::{Mirror, Result, Tree, ids};

/// How many of the commits that touch a branch's files are searched for its squash or rebase.
const MAX_SQUASH_CANDIDATES: usize = 2000;
/// More paths than this might not fit on a command line.
pub(crate) const MAX_PATH_ARGUMENTS: usize = 500;

/// The tree that a three-way merge produced, and the files in conflict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MergeResult {
    /// With conflict markers in the conflicted files.
    pub tree: Tree,
    pub conflicted: Vec<PathBuf>,
}

impl Mirror {
    /// A commit counts as its own ancestor.
    pub async fn is_ancestor(&self, ancestor: &CommitId, of: &CommitId) -> Result<bool> {
        Ok(self.merge_base(of, ancestor).await?.as_ref() == Some(ancestor))
    }

    /// `None` when the two share no history that the mirror has.
    pub async fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        if let Some(base) = self.only_merge_base(one, other).await {
            return Ok(Some(base));
        }
        let query = self.history_query().git("merge-base").args([one.as_str(), other.as_str()]);
        query.run_optional().await?.map(|printed| ids::parse(&printed)).transpose()
    }

    /// The merge base, if there is exactly one. Git decides the rest: which of several to take, a
    /// history that is cut short, and commits that gix finds malformed.
    async fn only_merge_base(&self, one: &CommitId, other: &CommitId) -> Option<CommitId> {
        if self.is_shallow() {
            return None;
        }
        let key = format!("merge base of {one} {other}");
        if let Some(base) = self.cache.get(key.as_bytes()) {
            return ids::parse(&base).ok();
        }
        let (one, other) = (gix_id(one.as_str()).ok()?, gix_id(other.as_str()).ok()?);
        let bases = self.with_objects(move |objects| {
            Ok(merge_base(one, &[other], &mut Graph::new(&objects.db, None))?)
        });
        let base = bases.await.ok()?.filter(|bases| bases.len() == 1)?.first().to_string();
        self.cache.insert(key.as_bytes(), base.as_bytes());
        base.parse().ok()
    }

    /// Whether `tip`'s history has this commit, which the mirror may never have seen.
    pub async fn history_contains(&self, tip: &CommitId, commit: &CommitId) -> Result<bool> {
        Ok(tip == commit || self.has_commit(commit).await? && self.is_ancestor(commit, tip).await?)
    }

    /// The last commit in `head`'s history that adds, changes or removes `path`. With `since`, that
    /// commit's own history does not count.
    pub async fn last_change_to(
        &self,
        path: &Path,
        head: &CommitId,
        since: Option<&CommitId>,
    ) -> Result<Option<CommitId>> {
        if since.is_none()
            && let Some(commit) = self.recent_change_to(path, head).await?
        {
            return Ok(Some(commit));
        }
        let list = self.history_query().git("rev-list -1 --full-history --simplify-merges");
        let list = list.arg(head.as_str()).args(since.map(|since| format!("^{since}")));
        let printed = list.arg("--").arg(path).run().await?;
        (!printed.is_empty()).then(|| ids::parse(&printed)).transpose()
    }

    /// The last change, if no merge has come after it. Git reads the whole history to find one.
    async fn recent_change_to(&self, path: &Path, head: &CommitId) -> Result<Option<CommitId>> {
        if self.is_shallow() {
            return Ok(None);
        }
        let (path, head) = (path.to_owned(), gix_id(head.as_str())?);
        self.with_objects(move |objects| {
            let node = |commit: gix::ObjectId| objects.lookup(&commit.to_string())?.find(&path);
            let now = node(head)?;
            for (id, commit) in objects.line_from(head) {
                if node(commit.parents[0])? != now {
                    return Ok(Some(id.to_string().parse()?));
                }
            }
            Ok(None)
        })
        .await
    }

    /// The heads of `branch` that were merged into `head`, newest first. Merges are recognised by
    /// the subjects that git and the forges write. The history of `tip` is not searched.
    pub async fn merged_from(
        &self,
        branch: &str,
        head: &CommitId,
        tip: &CommitId,
    ) -> Result<Vec<CommitId>> {
        let list = "rev-list --merges --topo-order --no-commit-header --format=%P%x09%s";
        let printed = self.history_query().git(list).arg(format!("{tip}..{head}")).run().await?;
        let printed = String::from_utf8_lossy(&printed);
        let merged = printed.lines().filter_map(|line| {
            let (parents, subject) = line.split_once('\t')?;
            let name = match subject.split('\'').collect::<Vec<_>>()[..] {
                ["Merge branch ", name, ..] => name,
                ["Merge remote-tracking branch ", name, ..] => name.strip_prefix("origin/")?,
                _ => return None,
            };
            parents.split(' ').nth(1).filter(|_| name == branch)
        });
        merged.map(|line| Ok(line.parse()?)).collect()
    }

    /// Whether a commit that `head` adds to `tip` has exactly this line in its message.
    pub async fn adds_message_line(
        &self,
        head: &CommitId,
        tip: &CommitId,
        line: &str,
    ) -> Result<bool> {
        let log = self.history_query().git("rev-list --format=%B --fixed-strings");
        let printed = log.args([format!("--grep={line}"), format!("{tip}..{head}")]).run().await?;
        Ok(printed.lines().any(|found| found == line.as_bytes()))
    }

    /// Merges `tip` into `head`, and commits nothing. The attributes are those of `tip`.
    pub async fn merge(&self, head: &CommitId, tip: &CommitId) -> Result<MergeResult> {
        let merge =
            self.history_query().git("merge-tree --write-tree -z --name-only --no-messages");
        let (merge, _folder) = self.with_merge_attributes(merge, tip.as_str()).await?;
        let printed = match merge.args([head.as_str(), tip.as_str()]).try_run().await? {
            Ok(printed) => printed,
            // Conflicts and some failures share an exit code, but a failure prints no tree.
            Err(output) if output.stdout.is_empty() => return Err(failure("merge-tree", &output)),
            Err(output) => output.stdout,
        };
        let mut printed = fields(&printed);
        let tree = ids::parse(printed.next().unwrap_or_default())?;
        Ok(MergeResult { tree, conflicted: printed.map(path_from).collect() })
    }

    pub async fn conflicts(&self, head: &CommitId, tip: &CommitId) -> Result<Vec<PathBuf>> {
        Ok(self.merge(head, tip).await?.conflicted)
    }

    /// Whether `head` was merged into `tip`, by merge commit, fast-forward, squash or rebase.
    ///
    /// A squash or rebase is recognised as a commit to which merging `head` would add nothing.
    /// Later changes cannot hide that commit, and a partial merge does not produce one.
    pub async fn is_merged_into(&self, head: &CommitId, tip: &CommitId) -> Result<bool> {
        let Some(base) = self.merge_base(head, tip).await? else { return Ok(false) };
        if base == *head || base == *tip {
            return Ok(base == *head);
        }
        let candidates = self.squash_candidates(&base, head, tip).await?;
        if candidates.is_empty() {
            return Ok(false);
        }
        let pairs: String =
            candidates.iter().map(|(commit, _)| format!("{commit} {head}\n")).collect();
        let merge = "merge-tree --stdin --name-only --no-messages --allow-unrelated-histories";
        let merge = self.history_query().git(merge);
        let (merge, _folder) = self.with_merge_attributes(merge, tip.as_str()).await?;
        let printed = merge.stdin(pairs).run().await?;
        let mut merges = printed.split_str("\0\0").zip(&candidates);
        Ok(merges.any(|(merge, (_, tree))| merge == format!("1\0{tree}").as_bytes()))
    }

    /// The commits, oldest first, that could have completed the change from `base` to `head`.
    async fn squash_candidates(
        &self,
        base: &CommitId,
        head: &CommitId,
        tip: &CommitId,
    ) -> Result<Vec<(CommitId, Tree)>> {
        let mut paths = self.diff_paths(base.as_str(), head.as_str(), "").await?;
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // A deleted file may have been renamed, and the change merged under its new name.
        let gone = self.diff_paths(base.as_str(), tip.as_str(), "D").await?;
        if paths.len() > MAX_PATH_ARGUMENTS || paths.iter().any(|path| gone.contains(path)) {
            paths.clear();
        }
        let list = self.history_query().git("rev-list --reverse --full-history --no-commit-header");
        let list = list.args(["--format=%H %T", &format!("{head}..{tip}"), "--"]).args(&paths);
        let printed = list.run().await?;
        let rows = printed.lines().filter_map(|row| row.split_once_str(" "));
        rows.take(MAX_SQUASH_CANDIDATES)
            .map(|(commit, tree)| Ok((ids::parse(commit)?, ids::parse(tree)?)))
            .collect()
    }

    /// Every path that was added, changed or removed. A rename gives both of its names.
    pub async fn changed_paths(&self, from: &Tree, to: &Tree) -> Result<Vec<PathBuf>> {
        self.diff_paths(from.as_str(), to.as_str(), "").await
    }

    /// `kinds` keeps only the added paths with `A`, or the deleted ones with `D`; empty keeps all.
    pub(crate) async fn diff_paths(
        &self,
        from: &str,
        to: &str,
        kinds: &str,
    ) -> Result<Vec<PathBuf>> {
        if from == to {
            return Ok(Vec::new());
        }
        let (from, to, kinds) = (from.to_owned(), to.to_owned(), kinds.to_owned());
        self.with_objects(move |objects| {
            let mut paths = Vec::new();
            objects.compare((&from, &to), |path, sides| {
                let kind = match sides {
                    [None, _] => 'A',
                    [_, None] => 'D',
                    _ => 'M',
                };
                paths.extend((kinds.is_empty() || kinds.contains(kind)).then_some(path));
                Ok(())
            })?;
            Ok(paths)
        })
        .await
    }
}

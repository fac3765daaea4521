//! Brings a change that a person names into the mirror: any two commits of a repository, or a
//! checkout's work and its default branch.

use std::collections::BTreeMap;
use std::path::Path;

use hedgerow_domain::CommitId;

use crate::base_branch::{BaseBranch, CiCheckout};
use crate::user_checkout::UserCheckout;
use crate::{CommitIdentity, GitError, Mirror, OversizedChange, Remote, RemoteRefs, Result, ids};

const DEEPEN: &str = "This is a shallow clone: run `git fetch --unshallow`, or give \
                      actions/checkout `fetch-depth: 0`";

/// Names a change. Each name is anything that git accepts for a commit.
pub struct ChangeSpec<'a> {
    /// What the change is to be merged into. By default, the default branch.
    pub base: Option<&'a str>,
    /// By default, what is checked out, with its uncommitted work.
    pub head: Option<&'a str>,
    pub ci: CiCheckout,
    /// Whether an untracked file, named from the root, is part of that work.
    pub keep_new: &'a (dyn Fn(&Path) -> bool + Sync),
}

/// A change whose commits are all in the mirror.
#[derive(Clone, Debug)]
pub struct NamedChange {
    /// The base, as if it were the default branch.
    pub refs: RemoteRefs,
    /// The base's name for a person, such as `origin/main`.
    pub base_name: String,
    pub merge_base: CommitId,
    pub head: CommitId,
    /// Whether `head` is a commit that only the mirror has, made of uncommitted work.
    pub is_uncommitted: bool,
}

/// The two ends of a change, before they are compared.
struct ChangeEnds {
    base: BaseBranch,
    head: CommitId,
    is_uncommitted: bool,
    is_shallow: bool,
}

impl Mirror {
    /// Fetches the change. From then on, this mirror's workspaces see its base as their default
    /// branch. Fails if the change is empty or oversized.
    pub async fn fetch_change(
        &mut self,
        remote: &Remote,
        spec: &ChangeSpec<'_>,
    ) -> Result<NamedChange> {
        let checkout = remote.local_path().filter(|path| path.join(".git").exists());
        let ChangeEnds { base, head, is_uncommitted, is_shallow } = match &checkout {
            Some(dir) => self.ends_in(&UserCheckout { mirror: self, dir }, remote, spec).await?,
            None => self.ends_on_server(remote, spec).await?,
        };
        let BaseBranch { name, label, tip } = base;
        let head_name = spec.head.unwrap_or("this checkout");
        let Some(merge_base) = self.merge_base(&head, &tip).await? else {
            let advice = if is_shallow { DEEPEN } else { "Their histories are unrelated" };
            return invalid(format!("no commit is in both {head_name} and {label}. {advice}"));
        };
        let (before, after) = (self.tree_of(&merge_base).await?, self.tree_of(&head).await?);
        if before == after {
            return invalid(format!(
                "there is no change: {head_name} adds nothing to {label}. For a commit that is \
                 already there, give `--base COMMIT^ --head COMMIT`"
            ));
        }
        if let Some(oversized) = OversizedChange::of(&self.changes(&before, &after).await?) {
            return Err(too_large(&oversized));
        }
        self.chosen_default = Some((name.clone(), tip.clone()));
        let branches = BTreeMap::from([(name.clone(), tip.clone())]);
        let refs = RemoteRefs { default_branch: name, tip, branches };
        Ok(NamedChange { refs, base_name: label, merge_base, head, is_uncommitted })
    }

    async fn ends_in(
        &self,
        checkout: &UserCheckout<'_>,
        remote: &Remote,
        spec: &ChangeSpec<'_>,
    ) -> Result<ChangeEnds> {
        let is_shallow =
            checkout.query("rev-parse --is-shallow-repository", &[]).await? == ["true"];
        let origin = format!("{}/", checkout.remote_name().await?);
        let find = async |name: &str| {
            // A CI checkout has `origin/main`, and no `main`.
            let found = match checkout.commit(name).await? {
                None => checkout.commit(&format!("{origin}{name}")).await?,
                found => found,
            };
            found.ok_or_else(|| unknown(name, remote, is_shallow))
        };
        let mut head = match (spec.head, checkout.commit("HEAD").await?) {
            (Some(name), _) => find(name).await?,
            (None, Some(head)) => head,
            (None, None) => return Err(GitError::NoCommits { remote: remote.to_string() }),
        };
        let usual = checkout.base_branch(&spec.ci, spec.head.and(Some(&head))).await?;
        let base = match (spec.base, usual) {
            (Some(label), usual) => named_base(label, find(label).await?, usual.map(|it| it.name)),
            (None, Some(usual)) => usual,
            (None, None) => return Err(no_base(&spec.ci, is_shallow)),
        };

        let wanted =
            [format!("+{}:refs/change/base", base.tip), format!("+{head}:refs/change/head")];
        let lock = self.lock().await?;
        self.download_commits(remote, &[&wanted[0], &wanted[1], "+refs/tags/*:refs/tags/*"])
            .await?;
        self.record_fetched_refs(&self.mirror_refs().await?).await?;
        drop(lock);

        let mut is_uncommitted = false;
        if spec.head.is_none() {
            let tree = checkout.snapshot(&head, spec.keep_new).await?;
            let tree = tree.map_err(|oversized| too_large(&oversized))?;
            is_uncommitted = tree != self.tree_of(&head).await?;
            if is_uncommitted {
                let author = CommitIdentity::default();
                head = self.commit(&tree, &[head], "Uncommitted work", &author).await?;
            }
        }
        Ok(ChangeEnds { base, head, is_uncommitted, is_shallow })
    }

    async fn ends_on_server(&self, remote: &Remote, spec: &ChangeSpec<'_>) -> Result<ChangeEnds> {
        let refs = self.fetch(remote).await?;
        let Some(head) = spec.head else {
            return invalid(format!(
                "there is no checkout at {remote}, so name the change with --head: a branch, a \
                 commit, or a ref such as pull/12/head"
            ));
        };
        let head = self.find_on_server(remote, &refs, head).await?;
        let label = spec.base.unwrap_or(&refs.default_branch);
        let tip = self.find_on_server(remote, &refs, label).await?;
        let base = named_base(label, tip, Some(refs.default_branch.clone()));
        Ok(ChangeEnds { base, head, is_uncommitted: false, is_shallow: false })
    }

    /// Fetches a ref or commit that no branch or tag has, such as a pull request from a fork.
    async fn find_on_server(
        &self,
        remote: &Remote,
        refs: &RemoteRefs,
        text: &str,
    ) -> Result<CommitId> {
        let (name, steps) = text.split_at(text.find(['^', '~']).unwrap_or(text.len()));
        let resolve = async |start: &str| {
            let query = self.local().git("rev-parse --quiet --verify --end-of-options");
            let found = query.arg(format!("{start}{steps}^{{commit}}")).try_run().await?;
            found.ok().map(|id| ids::parse::<CommitId>(&id)).transpose()
        };
        let branch = refs.branches.get(name.trim_start_matches("refs/heads/"));
        let known = if name == "HEAD" { Some(&refs.tip) } else { branch };
        let mut found = resolve(known.map_or(name, CommitId::as_str)).await?;
        if found.is_none() && known.is_none() && !name.is_empty() && !name.contains([':', '*']) {
            let _lock = self.lock().await?;
            found = match self
                .download_commits(remote, &[&format!("+{name}:refs/change/named")])
                .await
            {
                Ok(()) => resolve("refs/change/named").await?,
                Err(GitError::Failed { .. }) => None,
                Err(GitError::Unreachable { message, .. }) if message.contains("not our ref") => {
                    None
                }
                Err(error) => return Err(error),
            };
        }
        found.ok_or_else(|| unknown(text, remote, false))
    }

    /// As [`Self::download`], for commits that may be on no branch.
    pub(crate) async fn download_commits(&self, remote: &Remote, specs: &[&str]) -> Result<()> {
        // The clone may have been deepened since, and git would not notice.
        let deepen = self.git_dir().join("shallow").exists().then_some("--unshallow");
        let git = self.network().settings(&["protocol.version=2"]);
        self.download_with(git, deepen, remote, specs).await
    }
}

/// Checks can name the default branch, so a base that plays it keeps that branch's name.
fn named_base(label: &str, tip: CommitId, default_branch: Option<String>) -> BaseBranch {
    BaseBranch { name: default_branch.unwrap_or("main".to_owned()), label: label.to_owned(), tip }
}

fn unknown(name: &str, remote: &Remote, is_shallow: bool) -> GitError {
    let advice = if is_shallow { format!(". {DEEPEN}") } else { String::new() };
    GitError::Invalid(format!("`{name}` is not a branch, tag or commit of {remote}{advice}"))
}

fn no_base(ci: &CiCheckout, is_shallow: bool) -> GitError {
    let problem = match &ci.target {
        Some(target) => format!("this checkout does not have the base branch, `{target}`"),
        None => "cannot tell this checkout's default branch".to_owned(),
    };
    let advice = match is_shallow {
        true => format!("{DEEPEN}. Or fetch the base, and name it with --base"),
        false => "Name the base with --base, after fetching it if need be".to_owned(),
    };
    GitError::Invalid(format!("{problem}. {advice}"))
}

fn too_large(oversized: &OversizedChange) -> GitError {
    GitError::Invalid(format!("the change is too large: {oversized}"))
}

fn invalid<T>(message: String) -> Result<T> {
    Err(GitError::Invalid(message))
}

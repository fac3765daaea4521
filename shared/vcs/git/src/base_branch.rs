//! Finds the branch that a checkout's work is to be merged into.

use hedgerow_domain::CommitId;

use crate::Result;
use crate::fetch::TRUNK_NAMES;
use crate::user_checkout::UserCheckout;

/// What a CI service says about the pull request that it has checked out.
#[derive(Clone, Debug, Default)]
pub struct CiCheckout {
    /// The branch that the pull request is to be merged into.
    pub target: Option<String>,
    /// Whether the service checks out a merge of the pull request, whose first parent is the target.
    pub is_merge: bool,
    /// The commit that the service meant to check out, if it says.
    pub commit: Option<String>,
}

impl CiCheckout {
    /// Reads the variables that the common services set.
    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        const TARGETS: &str = "GITHUB_BASE_REF CI_MERGE_REQUEST_TARGET_BRANCH_NAME \
            BITBUCKET_PR_DESTINATION_BRANCH BUILDKITE_PULL_REQUEST_BASE_BRANCH \
            SYSTEM_PULLREQUEST_TARGETBRANCH CI_COMMIT_TARGET_BRANCH CHANGE_TARGET CI_DEFAULT_BRANCH";
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let target = TARGETS.split_whitespace().find_map(variable);
        Self {
            target: target.map(|name| name.trim_start_matches("refs/heads/").to_owned()),
            is_merge: variable("GITHUB_BASE_REF").is_some()
                && variable("GITHUB_REF").is_none_or(|name| name.ends_with("/merge")),
            commit: variable("GITHUB_SHA"),
        }
    }
}

/// A branch's head.
pub(crate) struct BaseBranch {
    /// Without a remote's name.
    pub name: String,
    /// Where the head was read from, such as `origin/main`.
    pub label: String,
    pub tip: CommitId,
}

impl UserCheckout<'_> {
    /// `origin`, or else the first remote.
    pub(crate) async fn remote_name(&self) -> Result<String> {
        let names = self.query("remote", &[]).await?;
        let other = names.first().filter(|_| !names.iter().any(|name| name == "origin"));
        Ok(other.map_or("origin", String::as_str).to_owned())
    }

    /// `None` if the checkout does not have that branch. `head` is the commit to be merged, or
    /// `None` for what is checked out.
    pub(crate) async fn base_branch(
        &self,
        ci: &CiCheckout,
        head: Option<&CommitId>,
    ) -> Result<Option<BaseBranch>> {
        let remote = self.remote_name().await?;
        let prefix = format!("refs/remotes/{remote}/");
        let names = match &ci.target {
            Some(target) => vec![target.clone()],
            None => self.default_branch_names(&prefix).await?,
        };
        for name in names {
            let own = format!("refs/heads/{name}");
            let (local, fetched) =
                (self.commit(&own).await?, self.commit(&format!("{prefix}{name}")).await?);
            let (label, tip) = match (local, fetched) {
                (None, None) => continue,
                (Some(local), None) => (name.clone(), local),
                (Some(local), Some(fetched))
                    if self.is_newer(&own, &local, &fetched, head).await? =>
                {
                    (name.clone(), local)
                }
                (_, Some(fetched)) => (format!("{remote}/{name}"), fetched),
            };
            return Ok(Some(BaseBranch { name, label, tip }));
        }
        self.merge_target(ci).await
    }

    /// The likeliest first.
    async fn default_branch_names(&self, prefix: &str) -> Result<Vec<String>> {
        let stated = self.query("symbolic-ref --quiet", &[&format!("{prefix}HEAD")]).await?;
        let mut names = Vec::from_iter(stated.iter().filter_map(|it| it.strip_prefix(prefix)));
        names.extend(TRUNK_NAMES);
        let mut names = Vec::from_iter(names.into_iter().map(str::to_owned));
        names.extend(self.query("config --get", &["init.defaultBranch"]).await?);
        // A repository that was never cloned or pushed, and has one branch.
        let list = "for-each-ref --count=2 --format=%(refname)";
        if let [only] = &self.query(list, &["refs/heads", "refs/remotes"]).await?[..] {
            names.extend(only.strip_prefix("refs/heads/").map(str::to_owned));
        }
        Ok(names)
    }

    /// Whether the local branch is ahead of the remote's, by commits that are not the change itself.
    async fn is_newer(
        &self,
        branch: &str,
        local: &CommitId,
        fetched: &CommitId,
        head: Option<&CommitId>,
    ) -> Result<bool> {
        let is_the_change = match head {
            Some(head) => head == local,
            None => self.query("symbolic-ref --quiet HEAD", &[]).await? == [branch],
        };
        if is_the_change || local == fetched {
            return Ok(false);
        }
        let common = self.query("merge-base", &[local.as_str(), fetched.as_str()]).await?;
        Ok(common == [fetched.as_str()])
    }

    /// The first parent of a pull request's merge commit, for a checkout that has no branches.
    async fn merge_target(&self, ci: &CiCheckout) -> Result<Option<BaseBranch>> {
        let (Some(name), Some(head)) = (ci.target.clone(), self.commit("HEAD").await?) else {
            return Ok(None);
        };
        let is_merge = ci.is_merge
            && ci.commit.as_ref().is_none_or(|commit| commit == head.as_str())
            && self.commit("HEAD^2").await?.is_some();
        let tip = self.commit("HEAD^1").await?.filter(|_| is_merge);
        Ok(tip.map(|tip| BaseBranch { label: name.clone(), name, tip }))
    }
}

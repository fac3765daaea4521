//! Moves a remote's branch, by compare-and-swap.

use hedgerow_domain::CommitId;
use hedgerow_sandbox::CommandOutput;

use crate::command::NO_HOOKS_OR_MAINTENANCE;
use crate::{GitError, Mirror, PushError, Remote, Result, fast_forward};

pub(crate) const PUSH: &str =
    "push --porcelain --no-verify --no-signed --no-follow-tags --recurse-submodules=no";

/// Why the remote refused the ref, if it did. A lost connection is not a refusal.
pub(crate) fn rejection(output: &CommandOutput) -> Option<String> {
    let report = String::from_utf8_lossy(&output.stdout);
    let summaries = report.lines().filter_map(|line| line.strip_prefix('!')?.rsplit('\t').next());
    summaries.map(str::to_owned).find(|summary| !summary.starts_with("[remote failure]"))
}

impl Mirror {
    /// Moves `branch` from `expected` to `commit`, which must descend from it. `None` expects
    /// there to be no such branch. A branch that is at `commit` already is a success.
    ///
    /// A local checkout that is on the branch is fast-forwarded, if it is clean.
    pub async fn push(
        &self,
        remote: &Remote,
        branch: &str,
        commit: &CommitId,
        expected: Option<&CommitId>,
    ) -> Result<(), PushError> {
        if let Some(expected) = expected
            && !self.is_ancestor(expected, commit).await?
        {
            let message = format!("pushing {commit} to {branch} would drop the commit {expected}");
            return Err(GitError::Invalid(message).into());
        }
        self.compare_and_swap(remote, branch, commit, expected).await
    }

    /// Force-pushes `commit` over `expected`, whose commits the branch loses. If the branch is at
    /// any other commit, it is left alone.
    pub async fn replace(
        &self,
        remote: &Remote,
        branch: &str,
        commit: &CommitId,
        expected: &CommitId,
    ) -> Result<(), PushError> {
        self.compare_and_swap(remote, branch, commit, Some(expected)).await
    }

    async fn compare_and_swap(
        &self,
        remote: &Remote,
        branch: &str,
        commit: &CommitId,
        expected: Option<&CommitId>,
    ) -> Result<(), PushError> {
        let name = format!("refs/heads/{branch}");
        if !self.is_ref_name(&name).await? {
            return Err(GitError::Invalid(format!("{branch:?} cannot be a branch's name")).into());
        }
        let output = self.send(remote, &name, commit, expected).await?;
        if output.success() {
            self.record_pushed_ref(&name, commit).await;
            return Ok(());
        }
        let Some(rejection) = rejection(&output) else {
            return Err(remote.failure("push", &output).into());
        };

        // Servers report a lost race in many ways, so check where the branch is.
        let listing = self.list_remote(remote).await?;
        let current = listing.refs.get(&name).map(String::as_str);
        if current == Some(commit.as_str()) {
            return Ok(());
        }
        if current != expected.map(CommitId::as_str) || rejection.contains("stale info") {
            return Err(PushError::Moved);
        }
        let message = format!("{rejection}\n{}", remote.message(&output));
        match remote.local_path() {
            Some(repository) if rejection.contains("branch is currently checked out") => {
                if let Some(expected) = expected
                    && !self.is_ancestor(expected, commit).await?
                {
                    let cause = format!(
                        "is on {branch}, which has to be replaced: switch to another branch"
                    );
                    return Err(PushError::Dirty { checkout: repository, cause });
                }
                // The refused push has delivered the objects.
                fast_forward::run(self, &repository, &name, commit, expected).await
            }
            _ if message.contains(".lock': File exists") => {
                Err(PushError::Unreachable { remote: remote.to_string(), message })
            }
            _ => Err(PushError::Refused { message }),
        }
    }

    async fn is_ref_name(&self, name: &str) -> Result<bool> {
        let is_plain = |part: &str| {
            !part.is_empty()
                && part.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        Ok(name.split('/').all(is_plain)
            || self.local().git("check-ref-format").arg(name).run_optional().await?.is_some())
    }

    async fn send(
        &self,
        remote: &Remote,
        name: &str,
        commit: &CommitId,
        expected: Option<&CommitId>,
    ) -> Result<CommandOutput> {
        let lease = format!("--force-with-lease={name}:{}", expected.map_or("", CommitId::as_str));
        let mut push = remote.connect(self.network()).git(PUSH).arg(lease);
        if let Some(path) = remote.local_path() {
            let mut settings = vec!["receive.denyCurrentBranch=refuse", "receive.autogc=false"];
            // A bare repository's hooks are its owner's rules, so they run. A checkout's hooks may
            // be tracked files, so they do not.
            if self.is_checkout(&path).await {
                settings.extend(NO_HOOKS_OR_MAINTENANCE);
            }
            push =
                push.arg(format!("--receive-pack=git -c {} receive-pack", settings.join(" -c ")));
        }
        remote.address(push).arg(format!("{commit}:{name}")).output().await
    }
}

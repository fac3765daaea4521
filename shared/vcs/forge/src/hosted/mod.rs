//! The forge of a hosted repository, written once for every API that is shaped like GitHub's. The
//! calls that they share go straight to the API, and [`ForgeApi`] holds those in which they differ.

mod comments;
mod host;
mod labels;
mod publish;
mod requests;
mod restore;
pub(crate) mod webhook;
pub(crate) mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use hedgerow_formats::{shorten, strip_control};
use hedgerow_git::{GitCredentials, Remote};

pub(crate) use self::host::ForgeApi;
use self::wire::{ApiBranch, ApiPull, ApiUser, CombinedStatus};
use crate::api::{ApiEndpoint, RepoClient, escaped, retry_transient};
use crate::text::is_unfinished;
use crate::{
    DesiredPullRequest, FailedCheck, Forge, ForgeError, ForgeFactory, MaintainerRequest,
    OpenPullRequest, PublishedPullRequest, PullRequestRef, PullRequestState,
};

const MAX_CHECK_CHARS: usize = 16_000;

pub(crate) fn opener(site: ApiEndpoint, host: &'static dyn ForgeApi) -> ForgeFactory {
    let site = Arc::new(site);
    Box::new(move |slug, throttle| {
        Arc::new(Reconciler { api: RepoClient::new(site.clone(), slug, throttle), host })
    })
}

struct Reconciler {
    api: RepoClient,
    host: &'static dyn ForgeApi,
}

impl Reconciler {
    async fn login(&self) -> Result<&str, ForgeError> {
        Ok(self.api.site.login.get_or_try_init(|| self.host.login(&self.api)).await?)
    }

    async fn pull(&self, number: u64) -> Result<ApiPull, ForgeError> {
        self.api.get(&format!("/pulls/{number}")).await
    }

    /// The first that is open, or else the last that ended. A fork's is never this branch's.
    async fn pull_from(&self, branch: &str, base: &str) -> Result<Option<ApiPull>, ForgeError> {
        let mut pulls = self.host.pulls_from(&self.api, branch, base).await?;
        pulls.retain(|pull| !pull.is_from_a_fork() && pull.head.branch() == branch);
        pulls.sort_by_key(|pull| pull.number);
        Ok(match pulls.iter().position(ApiPull::is_open) {
            Some(index) => Some(pulls.swap_remove(index)),
            None => pulls.pop(),
        })
    }

    async fn is_writer(&self, user: &ApiUser) -> Result<bool, ForgeError> {
        Ok(user.is_person() && self.host.can_write(&self.api, &user.login).await?)
    }
}

#[async_trait]
impl Forge for Reconciler {
    async fn remote(&self) -> Result<Remote, ForgeError> {
        let password = self.api.token().await?;
        let credentials = GitCredentials { user: "x-access-token".to_owned(), password };
        Ok(Remote { url: self.api.clone_url(), credentials: Some(credentials) })
    }

    async fn publish(
        &self,
        wanted: &DesiredPullRequest,
    ) -> Result<Option<PublishedPullRequest>, ForgeError> {
        self.ensure(wanted).await
    }

    async fn finish_writes(&self) -> bool {
        self.api.finish_writes().await
    }

    async fn restore(&self, wanted: &DesiredPullRequest) -> Result<(), ForgeError> {
        retry_transient(|| self.undo_late_writes(wanted)).await
    }

    async fn pull_state(
        &self,
        watched: &PullRequestRef<'_>,
    ) -> Result<PullRequestState, ForgeError> {
        let PullRequestRef { branch, refs, .. } = watched;
        let pull = match watched.number {
            Some(number) => Some(self.pull(number).await?),
            None => self.pull_from(branch, &refs.default_branch).await?,
        };
        match pull {
            Some(pull) => Ok(pull.fate()),
            None => crate::plain::fate_of_branch(watched).await,
        }
    }

    async fn was_merged(&self, branch: &str, base: &str) -> Result<bool, ForgeError> {
        Ok(self
            .pull_from(branch, base)
            .await?
            .is_some_and(|pull| pull.fate() == PullRequestState::Merged))
    }

    async fn open_pulls(&self, branch_prefix: &str) -> Result<Vec<OpenPullRequest>, ForgeError> {
        let mut pulls: Vec<ApiPull> = self.api.list("/pulls?state=open").await?;
        pulls
            .retain(|pull| !pull.is_from_a_fork() && pull.head.branch().starts_with(branch_prefix));
        pulls.sort_by_key(|pull| pull.number);
        // One that opens between two pages pushes another onto both.
        pulls.dedup_by_key(|pull| pull.number);
        let mut open = Vec::new();
        for pull in pulls {
            let is_own = pull.user.is(self.login().await?);
            open.push(OpenPullRequest {
                number: pull.number,
                branch: pull.head.branch().to_owned(),
                base: pull.base.branch().to_owned(),
                draft: pull.draft || is_unfinished(&pull.title),
                author_can_write: is_own || self.is_writer(&pull.user).await?,
                author: pull.user.login,
                body: pull.body,
            });
        }
        Ok(open)
    }

    async fn requests(&self, number: u64) -> Result<Vec<MaintainerRequest>, ForgeError> {
        self.read_requests(number).await
    }

    async fn failed_checks(&self, commit: &CommitId) -> Result<Vec<FailedCheck>, ForgeError> {
        let mut failed = self.host.failed_runs(&self.api, commit).await?;
        // The combined status lists the latest of each name.
        let path = format!("/commits/{commit}/status");
        for status in self.api.list_in(&path, |page: CombinedStatus| page.statuses).await? {
            if matches!(status.state.as_str(), "failure" | "error") {
                let text = paragraphs([status.description, status.target_url]);
                failed.push(FailedCheck { name: status.context, text });
            }
        }
        failed.sort_by(|one, other| one.name.cmp(&other.name));
        failed.dedup_by(|one, other| one.name == other.name);
        for check in &mut failed {
            let text = strip_control(&check.text);
            check.text = shorten(&self.api.site.redactor.redact(&text), MAX_CHECK_CHARS);
        }
        Ok(failed)
    }

    async fn is_protected(&self, branch: &str) -> Result<bool, ForgeError> {
        let found: ApiBranch = self.api.get(&format!("/branches/{}", escaped(branch))).await?;
        Ok(found.protected || self.host.has_rules(&self.api, branch).await?)
    }
}

pub(crate) fn paragraphs(parts: impl IntoIterator<Item = Option<String>>) -> String {
    let parts: Vec<_> =
        parts.into_iter().flatten().filter(|part| !part.trim().is_empty()).collect();
    parts.join("\n\n")
}

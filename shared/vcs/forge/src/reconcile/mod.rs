//! Brings a pull request on a hosted forge to its desired state, and reads its current state.
//!
//! It is written once for every forge, whose calls go through [`ForgeApi`].

mod authors;
mod ci;
mod comments;
mod description;
mod ended;
mod issues;
mod labels;
mod late_writes;
mod publish;
mod replies;
mod requests;
mod reviewers;
mod standing_issue;
pub(crate) mod status;
pub(crate) mod text;

use std::sync::Arc;

use async_trait::async_trait;
use hedgerow_domain::CommitId;
use hedgerow_git::{GitCredentials, Mirror, Remote};
use jiff::Timestamp;

pub use self::late_writes::{DesiredStateSource, LateWriteGuard};
use crate::http::{ApiEndpoint, RepoClient, retry_transient};
use crate::providers::ForgeApi;
use crate::providers::models::{ApiPull, ApiUser};
use crate::{
    ChangeSignal, CiRun, DesiredComment, DesiredPullRequest, FingerprintRequest, Forge,
    ForgeAccess, ForgeAccount, ForgeError, ForgeFactory, ForgeItem, IssueDiscussion, IssueStart,
    ListedRepo, MaintainerRequest, OpenPullRequest, ProposedBranch, PublishedPullRequest,
    PullRequestRef, PullRequestState, RecentPullRequest, ReplyStore, Result,
};

pub(crate) fn factory(endpoint: ApiEndpoint, provider: &'static dyn ForgeApi) -> ForgeFactory {
    let endpoint = Arc::new(endpoint);
    Box::new(move |slug, throttle| {
        Arc::new(Reconciler { api: RepoClient::new(endpoint.clone(), slug, throttle), provider })
    })
}

/// The [`Forge`] of one hosted repository.
struct Reconciler {
    api: RepoClient,
    provider: &'static dyn ForgeApi,
}

impl Reconciler {
    async fn login(&self) -> Result<&str> {
        Ok(self.api.endpoint.login.get_or_try_init(|| self.provider.login(&self.api)).await?)
    }

    async fn pull(&self, number: u64) -> Result<ApiPull> {
        self.provider.pull(&self.api, number).await
    }

    /// The branch's oldest open pull request, or else its newest one. Those from forks are ignored.
    async fn pull_from(&self, branch: &str, base: &str) -> Result<Option<ApiPull>> {
        let mut pulls = self.provider.pulls_from(&self.api, branch, base).await?;
        pulls.retain(|pull| !pull.is_from_a_fork() && pull.head.branch() == branch);
        pulls.sort_by_key(|pull| pull.number);
        Ok(match pulls.iter().position(ApiPull::is_open) {
            Some(index) => Some(pulls.swap_remove(index)),
            None => pulls.pop(),
        })
    }

    async fn is_new_warning(&self, subject: &str) -> bool {
        self.api.endpoint.warned.lock().await.insert((self.api.slug.clone(), subject.to_owned()))
    }

    async fn warn_once(&self, message: String) {
        if self.is_new_warning(&message).await {
            tracing::warn!(repo = self.api.slug, "{message}");
        }
    }

    async fn is_writer(&self, user: &ApiUser) -> Result<bool> {
        Ok(user.is_person() && self.provider.can_write(&self.api, &user.login).await?)
    }
}

#[async_trait]
impl Forge for Reconciler {
    async fn remote(&self) -> Result<Remote> {
        let password = self.api.token().await?;
        let user = self.api.endpoint.profile.git_user.to_owned();
        let credentials = GitCredentials { user, password };
        Ok(Remote { url: self.api.clone_url(), credentials: Some(credentials) })
    }

    fn change_signal(&self) -> ChangeSignal {
        self.provider.change_signal(&self.api)
    }

    async fn fingerprints(&self, repos: &[FingerprintRequest]) -> Result<Vec<Option<String>>> {
        self.provider.fingerprints(&self.api, repos).await
    }

    fn start_poll(&self, replies: Arc<dyn ReplyStore>) {
        self.api.start_poll(replies);
    }

    async fn publish(&self, desired: &DesiredPullRequest) -> Result<Option<PublishedPullRequest>> {
        self.ensure(desired).await
    }

    async fn list_repos(&self, owner: &str) -> Result<Vec<ListedRepo>> {
        self.provider.list_repos(&self.api, owner).await
    }

    async fn find_repo(&self, slug: &str) -> Result<Option<ListedRepo>> {
        self.provider.find_repo(&self.api, slug).await
    }

    async fn finish_writes(&self) -> bool {
        self.api.finish_writes().await
    }

    async fn restore(&self, desired: &DesiredPullRequest) -> Result<()> {
        retry_transient(|| self.undo_late_writes(desired)).await
    }

    async fn pull_state(&self, pull_ref: &PullRequestRef<'_>) -> Result<PullRequestState> {
        let PullRequestRef { branch, refs, .. } = pull_ref;
        let pull = match pull_ref.number {
            Some(number) => Some(self.pull(number).await?),
            None => self.pull_from(branch, &refs.default_branch).await?,
        };
        match pull {
            Some(pull) => Ok(pull.state()),
            None => crate::providers::plain::state_of_branch(pull_ref).await,
        }
    }

    async fn was_merged(&self, branch: &str, base: &str) -> Result<bool> {
        Ok(self
            .pull_from(branch, base)
            .await?
            .is_some_and(|pull| pull.state() == PullRequestState::Merged))
    }

    async fn open_pulls(&self, branch_prefix: &str) -> Result<Vec<OpenPullRequest>> {
        let mut pulls = self.provider.open_pulls(&self.api).await?;
        pulls
            .retain(|pull| !pull.is_from_a_fork() && pull.head.branch().starts_with(branch_prefix));
        pulls.sort_by_key(|pull| pull.number);
        // A pull request opened between two page reads makes another appear on both pages.
        pulls.dedup_by_key(|pull| pull.number);
        let mut open = Vec::new();
        for pull in pulls {
            let is_own = pull.user.is(self.login().await?);
            open.push(OpenPullRequest {
                number: pull.number,
                branch: pull.head.branch().to_owned(),
                base: pull.base.branch().to_owned(),
                draft: pull.draft || self.provider.draft_marks().is_on(&pull.title),
                author_can_write: is_own || self.is_writer(&pull.user).await?,
                author: pull.user.login,
                body: description::without_record(&pull.body),
            });
        }
        Ok(open)
    }

    async fn proposed_branches(&self) -> Result<Vec<ProposedBranch>> {
        let mut pulls = self.provider.open_pulls(&self.api).await?;
        pulls.sort_by_key(|pull| pull.number);
        pulls.dedup_by_key(|pull| pull.number);
        let proposed = pulls.into_iter().filter_map(|pull| {
            Some(ProposedBranch {
                number: pull.number,
                is_by_app: pull.user.is_app(),
                branch: pull.head.branch().to_owned(),
                commit: pull.head.sha.parse().ok()?,
                base: pull.base.branch().to_owned(),
                is_fork: pull.is_from_a_fork(),
                is_draft: pull.draft || self.provider.draft_marks().is_on(&pull.title),
                updated_at: pull.updated_at,
                url: pull.html_url,
                title: pull.title,
                body: pull.body,
                author: pull.user.login,
            })
        });
        Ok(proposed.collect())
    }

    async fn can_write(&self, login: &str) -> Result<bool> {
        authors::Authors::of(self).await?.is_known_writer(&ApiUser::person(login)).await
    }

    async fn requests(&self, number: u64) -> Result<Vec<MaintainerRequest>> {
        self.read_requests(number).await
    }

    async fn recent_pulls(&self, branch_prefix: &str) -> Result<Vec<RecentPullRequest>> {
        self.read_recent(branch_prefix).await
    }

    async fn remove_labels(&self, number: u64, names: &[String]) -> Result<()> {
        let desired = DesiredPullRequest { unwanted_labels: names.to_vec(), ..Default::default() };
        self.ensure_labels(&retry_transient(|| self.pull(number)).await?, &desired).await
    }

    async fn delete_branch(&self, mirror: &Mirror, branch: &str, head: &CommitId) -> Result<()> {
        self.delete_unused_branch(mirror, branch, head).await
    }

    async fn account(&self) -> Result<Option<ForgeAccount>> {
        let login = retry_transient(|| self.login()).await?;
        let read = || retry_transient(|| self.provider.account(&self.api, login));
        Ok(Some(self.api.endpoint.account.get_or_try_init(read).await?.clone()))
    }

    async fn commit_author(&self, commit: &CommitId) -> Result<Option<String>> {
        match retry_transient(|| self.provider.commit_author(&self.api, commit)).await {
            Err(ForgeError::Denied(_) | ForgeError::Rejected(_)) => Ok(None),
            result => result,
        }
    }

    async fn started_issues(&self, label: &str, skip: &[u64]) -> Result<Vec<IssueStart>> {
        self.find_starts(label, skip).await
    }

    async fn issue_discussion(&self, item: ForgeItem) -> Result<Option<IssueDiscussion>> {
        self.read_discussion(item).await
    }

    async fn pull_description(&self, number: u64) -> Result<Option<String>> {
        let found = self.provider.item(&self.api, ForgeItem::Issue(number)).await?;
        Ok(found.filter(|it| it.is_pull_request()).map(|pull| pull.body))
    }

    async fn issue_edited_at(&self, number: u64) -> Result<Option<Timestamp>> {
        self.provider.edited_at(&self.api, number).await
    }

    async fn comment_on_issue(&self, item: ForgeItem, comments: &[DesiredComment]) -> Result<()> {
        self.ensure_comments(item, comments).await
    }

    async fn put_standing_issue(&self, title: &str, body: &str) -> Result<()> {
        retry_transient(|| self.ensure_standing_issue(title, body)).await
    }

    async fn ci_runs(&self, commit: &CommitId) -> Result<Vec<CiRun>> {
        self.read_ci(commit).await
    }

    async fn job_log(&self, run: &CiRun) -> Result<Option<String>> {
        self.read_log(run).await
    }

    async fn rerun(&self, run: &CiRun) -> Result<bool> {
        self.rerun_once(run).await
    }

    async fn probe_access(&self, access: ForgeAccess) -> Result<()> {
        retry_transient(|| self.provider.try_write(&self.api, access)).await
    }

    async fn require_write_access(&self) -> Result<()> {
        self.provider.require_write_access(&self.api).await
    }

    async fn is_protected(&self, branch: &str) -> Result<bool> {
        self.provider.forbids_pushes(&self.api, branch).await
    }
}

pub(crate) fn paragraphs(parts: impl IntoIterator<Item = Option<String>>) -> String {
    let parts: Vec<_> =
        parts.into_iter().flatten().filter(|part| !part.trim().is_empty()).collect();
    parts.join("\n\n")
}

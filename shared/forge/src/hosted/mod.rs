//! The forge of a hosted repository, written once for GitHub and Gitea. Calls that the two share
//! go straight to the API, and [`Host`] holds those in which they differ.

mod comments;
mod labels;
mod publish;
mod requests;
mod restore;
pub(crate) mod wire;

use async_trait::async_trait;
use hedgerow_formats::{plain, shorten};
use hedgerow_git::{Commit, Credentials, Remote};
use serde_json::Value;

use self::wire::{Branch, Label, Pull, Statuses, User};
use crate::api::{Api, escaped, persist};
use crate::text::is_unfinished;
use crate::{
    FailedCheck, Fate, Forge, ForgeError, LineNote, OpenPull, Published, Request, Wanted, Watched,
};

const MAX_CHECK_CHARS: usize = 16_000;

#[async_trait]
pub(crate) trait Host: Send + Sync {
    /// The account that hedgerow's writes appear under.
    async fn login(&self, api: &Api) -> Result<String, ForgeError>;

    /// The branch's pull requests in any state. Others may be among them.
    async fn pulls_from(
        &self,
        api: &Api,
        branch: &str,
        base: &str,
    ) -> Result<Vec<Pull>, ForgeError>;

    /// Opens it with the forge's own draft flag. `None`: there is no such flag, and nothing was opened.
    async fn open_draft(&self, api: &Api, fields: &Value) -> Result<Option<Pull>, ForgeError>;

    /// Makes the forge's own draft flag as given. `false`: there is no such flag.
    async fn set_draft(&self, api: &Api, pull: &Pull, draft: bool) -> Result<bool, ForgeError>;

    /// How requests name a label.
    fn label_key(&self, label: &Label) -> Value;

    /// A line comment within a new review.
    fn line_comment(&self, note: &LineNote) -> Value;

    /// A line of 0 stands for the whole file.
    async fn review_notes(
        &self,
        api: &Api,
        number: u64,
        review: u64,
    ) -> Result<Vec<LineNote>, ForgeError>;

    /// Removes as much of one of hedgerow's own reviews as the forge allows.
    async fn withdraw_review(&self, api: &Api, number: u64, review: u64) -> Result<(), ForgeError>;

    async fn can_write(&self, api: &Api, login: &str) -> Result<bool, ForgeError>;

    /// Failures that are not commit statuses.
    async fn failed_runs(&self, api: &Api, commit: &Commit)
    -> Result<Vec<FailedCheck>, ForgeError>;

    /// Rules that the branch's own `protected` does not show.
    async fn has_rules(&self, api: &Api, branch: &str) -> Result<bool, ForgeError>;
}

pub(crate) struct Hosted {
    pub api: Api,
    pub host: &'static dyn Host,
}

impl Hosted {
    async fn login(&self) -> Result<&str, ForgeError> {
        Ok(self.api.site.login.get_or_try_init(|| self.host.login(&self.api)).await?)
    }

    async fn pull(&self, number: u64) -> Result<Pull, ForgeError> {
        self.api.get(&format!("/pulls/{number}")).await
    }

    /// The first that is open, or else the last that ended. A fork's is never this branch's.
    async fn pull_from(&self, branch: &str, base: &str) -> Result<Option<Pull>, ForgeError> {
        let mut pulls = self.host.pulls_from(&self.api, branch, base).await?;
        pulls.retain(|pull| !pull.is_from_a_fork() && pull.head.branch() == branch);
        pulls.sort_by_key(|pull| pull.number);
        Ok(match pulls.iter().position(Pull::is_open) {
            Some(index) => Some(pulls.swap_remove(index)),
            None => pulls.pop(),
        })
    }

    async fn is_writer(&self, user: &User) -> Result<bool, ForgeError> {
        Ok(user.is_person() && self.host.can_write(&self.api, &user.login).await?)
    }
}

#[async_trait]
impl Forge for Hosted {
    async fn remote(&self) -> Result<Remote, ForgeError> {
        let password = self.api.token().await?;
        let credentials = Credentials { user: "x-access-token".to_owned(), password };
        Ok(Remote { url: self.api.clone_url(), credentials: Some(credentials) })
    }

    async fn publish(&self, wanted: &Wanted) -> Result<Option<Published>, ForgeError> {
        self.ensure(wanted).await
    }

    async fn finish_writes(&self) -> bool {
        self.api.finish_writes().await
    }

    async fn restore(&self, wanted: &Wanted) -> Result<(), ForgeError> {
        persist(|| self.undo_late_writes(wanted)).await
    }

    async fn fate(&self, watched: &Watched<'_>) -> Result<Fate, ForgeError> {
        let Watched { branch, refs, .. } = watched;
        let pull = match watched.number {
            Some(number) => Some(self.pull(number).await?),
            None => self.pull_from(branch, &refs.default_branch).await?,
        };
        match pull {
            Some(pull) => Ok(pull.fate()),
            None => crate::plain::fate_of_branch(watched).await,
        }
    }

    async fn open_pulls(&self, branch_prefix: &str) -> Result<Vec<OpenPull>, ForgeError> {
        let mut pulls: Vec<Pull> = self.api.list("/pulls?state=open").await?;
        pulls
            .retain(|pull| !pull.is_from_a_fork() && pull.head.branch().starts_with(branch_prefix));
        pulls.sort_by_key(|pull| pull.number);
        // One that opens between two pages pushes another onto both.
        pulls.dedup_by_key(|pull| pull.number);
        let mut open = Vec::new();
        for pull in pulls {
            let is_own = pull.user.is(self.login().await?);
            open.push(OpenPull {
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

    async fn requests(&self, number: u64) -> Result<Vec<Request>, ForgeError> {
        self.read_requests(number).await
    }

    async fn failed_checks(&self, commit: &Commit) -> Result<Vec<FailedCheck>, ForgeError> {
        let mut failed = self.host.failed_runs(&self.api, commit).await?;
        // The combined status lists the latest of each name.
        let path = format!("/commits/{commit}/status");
        for status in self.api.list_in(&path, |page: Statuses| page.statuses).await? {
            if matches!(status.state.as_str(), "failure" | "error") {
                let text = paragraphs([status.description, status.target_url]);
                failed.push(FailedCheck { name: status.context, text });
            }
        }
        failed.sort_by(|one, other| one.name.cmp(&other.name));
        failed.dedup_by(|one, other| one.name == other.name);
        for check in &mut failed {
            let text = plain(&check.text);
            check.text = shorten(&self.api.site.redactor.redact(&text), MAX_CHECK_CHARS);
        }
        Ok(failed)
    }

    async fn is_protected(&self, branch: &str) -> Result<bool, ForgeError> {
        let found: Branch = self.api.get(&format!("/branches/{}", escaped(branch))).await?;
        Ok(found.protected || self.host.has_rules(&self.api, branch).await?)
    }
}

pub(crate) fn paragraphs(parts: impl IntoIterator<Item = Option<String>>) -> String {
    let parts: Vec<_> =
        parts.into_iter().flatten().filter(|part| !part.trim().is_empty()).collect();
    parts.join("\n\n")
}

//! Opens, updates or closes a pull request. Each step reads first, so it can be repeated.

use super::Reconciler;
use super::description::Description;
use crate::http::retry_transient;
use crate::providers::calls::{ItemEdit, NewPull};
use crate::providers::models::ApiPull;
use crate::{DesiredPullRequest, ForgeItem, PublishedPullRequest, Result};

impl Reconciler {
    pub(super) async fn ensure(
        &self,
        desired: &DesiredPullRequest,
    ) -> Result<Option<PublishedPullRequest>> {
        let Some(mut pull) = retry_transient(|| self.find_or_open(desired)).await? else {
            return Ok(None);
        };
        let number = pull.number;
        if pull.is_open() {
            // Marking it ready notifies people, so that comes last, and making it a draft first.
            if desired.draft && !desired.closed {
                retry_transient(|| self.ensure_draft(number, true)).await?;
            }
            if desired.rewrite {
                retry_transient(|| self.ensure_text(number, desired)).await?;
            }
            self.ensure_replies(number, &desired.replies).await?;
            self.ensure_comments(ForgeItem::Pull(number), &desired.comments).await?;
            self.ensure_status(number, desired.status.as_ref()).await?;
            self.ensure_labels(&pull, desired).await?;
            if desired.closed {
                pull = retry_transient(|| self.ensure_closed(number)).await?;
            } else if !desired.draft {
                retry_transient(|| self.ensure_draft(number, false)).await?;
                self.ensure_reviewers(number, &desired.reviewers).await?;
            }
        }
        Ok(Some(PublishedPullRequest { number, state: pull.state(), url: Some(pull.html_url) }))
    }

    async fn find_or_open(&self, desired: &DesiredPullRequest) -> Result<Option<ApiPull>> {
        if let Some(number) = desired.number {
            return self.pull(number).await.map(Some);
        }
        let find = || self.pull_from(&desired.branch, &desired.base);
        let found = find().await?;
        if found.is_some() || desired.closed {
            return Ok(found);
        }
        let opened = self.open(desired).await;
        let first = match (opened, find().await?) {
            (Ok(own), Some(first)) if first.is_open() && first.number < own.number => first,
            (Ok(own), _) => return Ok(Some(own)),
            // The request may have opened one although it failed.
            (Err(_), Some(first)) => first,
            (Err(error), None) => return Err(error),
        };
        // Gitea accepts two pull requests opened at the same moment.
        retry_transient(|| self.close_duplicates(desired, first.number)).await?;
        Ok(Some(first))
    }

    /// Closes the pull requests that hedgerow opened for the same branch after `number`.
    pub(super) async fn close_duplicates(
        &self,
        desired: &DesiredPullRequest,
        number: u64,
    ) -> Result<()> {
        let login = self.login().await?;
        for other in self.provider.pulls_from(&self.api, &desired.branch, &desired.base).await? {
            let is_own = other.user.is(login) && other.head.branch() == desired.branch;
            if is_own && other.is_open() && other.number > number && !other.is_from_a_fork() {
                self.ensure_closed(other.number).await?;
            }
        }
        Ok(())
    }

    async fn open(&self, desired: &DesiredPullRequest) -> Result<ApiPull> {
        let new = NewPull {
            branch: &desired.branch,
            base: &desired.base,
            title: self.provider.draft_marks().title(&desired.title, false),
            body: self.description(desired).first_body(),
            is_draft: desired.draft || !desired.comments.is_empty(),
        };
        self.provider.open_pull(&self.api, &new).await
    }

    /// Its record is of the text as the forge stores it, or that text would seem to be a person's.
    fn description(&self, desired: &DesiredPullRequest) -> Description {
        let body = self.provider.inert(&desired.body);
        Description::new(self.provider.draft_marks(), &desired.title, &body)
    }

    async fn edit_pull(&self, number: u64, edit: ItemEdit) -> Result<()> {
        self.provider.edit(&self.api, ForgeItem::Pull(number), &edit).await
    }

    pub(super) async fn ensure_draft(&self, number: u64, draft: bool) -> Result<()> {
        let pull = self.pull(number).await?;
        if !pull.is_open() {
            return Ok(());
        }
        let marks = self.provider.draft_marks();
        let has_prefix = marks.is_on(&pull.title);
        let retitle = if draft {
            !has_prefix && !self.provider.set_draft(&self.api, &pull, true).await?
        } else {
            self.provider.set_draft(&self.api, &pull, false).await?;
            has_prefix
        };
        if retitle {
            let title = Some(marks.title(&pull.title, draft));
            self.edit_pull(number, ItemEdit { title, ..ItemEdit::default() }).await?;
        }
        Ok(())
    }

    pub(super) async fn ensure_text(
        &self,
        number: u64,
        desired: &DesiredPullRequest,
    ) -> Result<()> {
        let pull = self.pull(number).await?;
        let Some((title, body)) = self.description(desired).update(&pull.title, &pull.body) else {
            return Ok(());
        };
        let changed = |is: &str, should_be: String| {
            (!is.trim().lines().eq(should_be.trim().lines())).then_some(should_be)
        };
        let (title, body) = (changed(&pull.title, title), changed(&pull.body, body));
        let edit = ItemEdit { title, body, closes: false };
        if edit == ItemEdit::default() || !pull.is_open() {
            return Ok(());
        }
        self.edit_pull(number, edit).await
    }

    pub(super) async fn ensure_closed(&self, number: u64) -> Result<ApiPull> {
        let pull = self.pull(number).await?;
        if !pull.is_open() {
            return Ok(pull);
        }
        let closed = self.edit_pull(number, ItemEdit { closes: true, ..ItemEdit::default() }).await;
        // A merge at the same moment wins, and makes Gitea refuse the change.
        let pull = self.pull(number).await?;
        if pull.is_open() { closed.map(|()| pull) } else { Ok(pull) }
    }
}

//! Opens, updates or closes a pull request. Each step reads first, so it can be repeated.

use serde_json::{Map, json};

use super::Reconciler;
use super::description::Description;
use super::text::{self, has_draft_prefix};
use crate::http::retry_transient;
use crate::providers::models::ApiPull;
use crate::{DesiredPullRequest, PublishedPullRequest, Result};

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
            self.ensure_comments(number, &desired.comments).await?;
            self.ensure_status(desired.status.as_ref()).await?;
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
        let mut fields = json!({
            "head": desired.branch,
            "base": desired.base,
            "title": text::title(&desired.title, false),
            "body": Description::new(&desired.title, &desired.body).first_body(),
        });
        if desired.draft || !desired.comments.is_empty() {
            if let Some(pull) = self.provider.open_draft(&self.api, &fields).await? {
                return Ok(pull);
            }
            fields["title"] = text::title(&desired.title, true).into();
        }
        self.api.post("/pulls", &fields).await?.json()
    }

    pub(super) async fn ensure_draft(&self, number: u64, draft: bool) -> Result<()> {
        let pull = self.pull(number).await?;
        if !pull.is_open() {
            return Ok(());
        }
        let has_prefix = has_draft_prefix(&pull.title);
        let retitle = if draft {
            !has_prefix && !self.provider.set_draft(&self.api, &pull, true).await?
        } else {
            self.provider.set_draft(&self.api, &pull, false).await?;
            has_prefix
        };
        if retitle {
            let title = text::title(&pull.title, draft);
            let (path, fields) = (format!("/pulls/{number}"), json!({"title": title}));
            self.api.patch(&path, &fields).await?;
        }
        Ok(())
    }

    pub(super) async fn ensure_text(
        &self,
        number: u64,
        desired: &DesiredPullRequest,
    ) -> Result<()> {
        let pull = self.pull(number).await?;
        let description = Description::new(&desired.title, &desired.body);
        let Some((title, body)) = description.update(&pull.title, &pull.body) else {
            return Ok(());
        };
        let mut fields = Map::new();
        for (name, is, should_be) in [("title", &pull.title, title), ("body", &pull.body, body)] {
            if !is.trim().lines().eq(should_be.trim().lines()) {
                fields.insert(name.to_owned(), should_be.into());
            }
        }
        if fields.is_empty() || !pull.is_open() {
            return Ok(());
        }
        self.api.patch(&format!("/pulls/{number}"), &fields.into()).await
    }

    pub(super) async fn ensure_closed(&self, number: u64) -> Result<ApiPull> {
        let pull = self.pull(number).await?;
        if !pull.is_open() {
            return Ok(pull);
        }
        let closed = self.api.patch(&format!("/pulls/{number}"), &json!({"state": "closed"})).await;
        // A merge at the same moment wins, and makes Gitea refuse the change.
        let pull = self.pull(number).await?;
        if pull.is_open() { closed.map(|()| pull) } else { Ok(pull) }
    }
}

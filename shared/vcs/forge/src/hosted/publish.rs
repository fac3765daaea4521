//! Brings a pull request to what is wanted, in steps that each look before they act.

use serde_json::{Map, json};

use super::Reconciler;
use super::wire::ApiPull;
use crate::api::retry_transient;
use crate::text::{self, MAX_TEXT_CHARS, is_unfinished};
use crate::{DesiredPullRequest, ForgeError, PublishedPullRequest};

impl Reconciler {
    pub(super) async fn ensure(
        &self,
        wanted: &DesiredPullRequest,
    ) -> Result<Option<PublishedPullRequest>, ForgeError> {
        let Some(mut pull) = retry_transient(|| self.find_or_open(wanted)).await? else {
            return Ok(None);
        };
        let number = pull.number;
        if pull.is_open() {
            // People are told of it when it turns ready, so that comes last, and its undoing first.
            if wanted.draft && !wanted.closed {
                retry_transient(|| self.ensure_draft(number, true)).await?;
            }
            if wanted.rewrite {
                retry_transient(|| self.ensure_text(number, wanted)).await?;
            }
            self.ensure_comments(number, &wanted.comments).await?;
            self.ensure_labels(&pull, wanted).await?;
            if wanted.closed {
                pull = retry_transient(|| self.ensure_closed(number)).await?;
            } else if !wanted.draft {
                retry_transient(|| self.ensure_draft(number, false)).await?;
            }
        }
        Ok(Some(PublishedPullRequest { number, state: pull.fate(), url: Some(pull.html_url) }))
    }

    async fn find_or_open(
        &self,
        wanted: &DesiredPullRequest,
    ) -> Result<Option<ApiPull>, ForgeError> {
        if let Some(number) = wanted.number {
            return self.pull(number).await.map(Some);
        }
        let look = || self.pull_from(&wanted.branch, &wanted.base);
        let found = look().await?;
        if found.is_some() || wanted.closed {
            return Ok(found);
        }
        let opened = self.open(wanted).await;
        match (opened, look().await?) {
            // Gitea lets two that are opened at the same moment through.
            (Ok(own), Some(first)) if first.is_open() && first.number < own.number => {
                retry_transient(|| self.ensure_closed(own.number)).await?;
                Ok(Some(first))
            }
            (Ok(pull), _) | (Err(_), Some(pull)) => Ok(Some(pull)),
            (Err(error), None) => Err(error),
        }
    }

    async fn open(&self, wanted: &DesiredPullRequest) -> Result<ApiPull, ForgeError> {
        let mut fields = json!({
            "head": wanted.branch,
            "base": wanted.base,
            "title": text::title(&wanted.title, false),
            "body": text::fitted(&wanted.body, MAX_TEXT_CHARS),
        });
        if wanted.draft || !wanted.comments.is_empty() {
            if let Some(pull) = self.host.open_draft(&self.api, &fields).await? {
                return Ok(pull);
            }
            fields["title"] = text::title(&wanted.title, true).into();
        }
        self.api.post("/pulls", &fields).await?.json()
    }

    pub(super) async fn ensure_draft(&self, number: u64, draft: bool) -> Result<(), ForgeError> {
        let pull = self.pull(number).await?;
        if !pull.is_open() {
            return Ok(());
        }
        let marked = is_unfinished(&pull.title);
        let retitle = if draft {
            !marked && !self.host.set_draft(&self.api, &pull, true).await?
        } else {
            self.host.set_draft(&self.api, &pull, false).await?;
            marked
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
        wanted: &DesiredPullRequest,
    ) -> Result<(), ForgeError> {
        let pull = self.pull(number).await?;
        let title = text::title(&wanted.title, is_unfinished(&pull.title));
        let body = text::fitted(&wanted.body, MAX_TEXT_CHARS);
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

    pub(super) async fn ensure_closed(&self, number: u64) -> Result<ApiPull, ForgeError> {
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

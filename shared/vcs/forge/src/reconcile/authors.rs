//! Tells writers, strangers and hedgerow apart.

use std::collections::HashMap;

use super::Reconciler;
use super::text::marker_key;
use crate::providers::models::{ApiComment, ApiUser};
use crate::{AuthorRole, ForgeError, Post, Result};

/// Asks the forge about each author once. It lasts for one read, since access can be taken away.
pub(super) struct Authors<'a> {
    forge: &'a Reconciler,
    pub login: &'a str,
    writers: HashMap<String, bool>,
}

impl<'a> Authors<'a> {
    pub async fn of(forge: &'a Reconciler) -> Result<Self> {
        Ok(Self { forge, login: forge.login().await?, writers: HashMap::new() })
    }

    /// The key of hedgerow's own text. A person may share its account, and anyone can write a
    /// marker, so it takes both.
    pub fn own_key<'b>(&self, user: &ApiUser, body: &'b str) -> Option<&'b str> {
        marker_key(body).filter(|_| user.is(self.login))
    }

    /// Fails if the forge will not say.
    pub async fn is_writer(&mut self, user: &ApiUser) -> Result<bool> {
        if let Some(answer) = self.writers.get(&user.login) {
            return Ok(*answer);
        }
        let answer = self.forge.is_writer(user).await?;
        self.writers.insert(user.login.clone(), answer);
        Ok(answer)
    }

    /// False, with a warning, if the forge will not say.
    pub async fn is_known_writer(&mut self, user: &ApiUser) -> Result<bool> {
        match self.is_writer(user).await {
            Err(ForgeError::Denied(cause)) => {
                self.forge.warn_once(format!("{} counts as a stranger: {cause}", user.login)).await;
                Ok(false)
            }
            answer => answer,
        }
    }

    /// `kind` starts its id.
    pub async fn post(&mut self, kind: &str, comment: &ApiComment) -> Result<Post> {
        let key = self.own_key(&comment.user, &comment.body).map(str::to_owned);
        let (role, body) = if key.is_some() {
            (AuthorRole::Hedgerow, comment.body.split_once('\n').unwrap_or_default().1)
        } else if self.is_known_writer(&comment.user).await? {
            (AuthorRole::Writer, comment.body.as_str())
        } else {
            (AuthorRole::Stranger, comment.body.as_str())
        };
        Ok(Post {
            id: format!("{kind}-{}", comment.id),
            author: comment.user.login.clone(),
            role,
            body: body.to_owned(),
            key,
            created_at: comment.created_at,
            edited_at: comment.updated_at.filter(|at| *at > comment.created_at),
        })
    }
}

//! Undoes what a late write did to a pull request.

use std::collections::HashSet;

use super::Reconciler;
use super::wire::ApiUser;
use crate::text::key_of;
use crate::{DesiredPullRequest, ForgeError};

impl Reconciler {
    /// Every step is harmless to repeat.
    pub(super) async fn undo_late_writes(
        &self,
        wanted: &DesiredPullRequest,
    ) -> Result<(), ForgeError> {
        let Some(number) = wanted.number else { return Ok(()) };
        let login = self.login().await?;
        for twin in self.host.pulls_from(&self.api, &wanted.branch, &wanted.base).await? {
            let is_own = twin.user.is(login) && twin.head.branch() == wanted.branch;
            if is_own && twin.is_open() && twin.number > number && !twin.is_from_a_fork() {
                self.ensure_closed(twin.number).await?;
            }
        }
        let comments = self.comments(number).await?;
        for id in repeats(login, comments.iter().map(|one| (one.id, &one.user, &*one.body))) {
            self.api.delete(&format!("/issues/comments/{id}")).await?;
        }
        let reviews = self.reviews(number).await?;
        for id in repeats(login, reviews.iter().map(|one| (one.id, &one.user, &*one.body))) {
            self.host.withdraw_review(&self.api, number, id).await?;
        }
        self.ensure_labels(&self.pull(number).await?, wanted).await?;
        if wanted.rewrite {
            self.ensure_text(number, wanted).await?;
        }
        self.ensure_draft(number, wanted.draft).await
    }
}

/// The ids of `login`'s posts whose key an earlier one of theirs has.
fn repeats<'a>(login: &str, posts: impl Iterator<Item = (u64, &'a ApiUser, &'a str)>) -> Vec<u64> {
    let own = posts.filter(|(_, author, _)| author.is(login));
    let mut keyed: Vec<_> = own.filter_map(|(id, _, body)| Some((id, key_of(body)?))).collect();
    keyed.sort_unstable();
    keyed.dedup();
    let mut seen = HashSet::new();
    keyed.into_iter().filter(|(_, key)| !seen.insert(*key)).map(|(id, _)| id).collect()
}

//! Reads what people with write access have asked for.

use std::collections::HashMap;

use hedgerow_formats::SlashCommand;

use super::text::marker_key;
use super::{Reconciler, paragraphs};
use crate::providers::models::{ApiComment, ApiReview, ApiUser};
use crate::{MaintainerRequest, Result};

impl Reconciler {
    pub(super) async fn read_requests(&self, number: u64) -> Result<Vec<MaintainerRequest>> {
        let (comments, reviews) = (self.comments(number).await?, self.reviews(number).await?);
        let login = self.login().await?;
        // A person may share hedgerow's account, so only the marker tells the two apart.
        let command = |user: &ApiUser, body: &str| {
            SlashCommand::of(body).filter(|_| !(user.is(login) && marker_key(body).is_some()))
        };
        let own_keys = |is_earlier: &dyn Fn(&ApiComment) -> bool| {
            let own = comments.iter().filter(|it| it.user.is(login) && is_earlier(it));
            Vec::from_iter(own.filter_map(|it| marker_key(&it.body).map(str::to_owned)))
        };
        let mut writers = HashMap::new();
        let mut requests = Vec::new();
        for comment in &comments {
            if let Some(command) = command(&comment.user, &comment.body)
                && self.is_writer_cached(&mut writers, &comment.user).await?
            {
                let (id, author) = (format!("comment-{}", comment.id), comment.user.login.clone());
                let follows = own_keys(&|own| own.id < comment.id);
                requests.push((
                    Some(comment.created_at),
                    MaintainerRequest { id, author, action: command, follows },
                ));
            }
        }
        for review in reviews.iter().filter(|review| review.is_active()) {
            let command = command(&review.user, &review.body);
            let command = match review.requests_changes() {
                true if is_superseded(review, &reviews) => None,
                true => command.or_else(|| Some(SlashCommand::Revise(review.body.clone()))),
                false => command,
            };
            let Some(mut action) = command else { continue };
            if !self.is_writer_cached(&mut writers, &review.user).await? {
                continue;
            }
            if let SlashCommand::Revise(text) = &mut action {
                *text = paragraphs([
                    Some(text.clone()),
                    Some(self.inline_comments_text(number, review).await?),
                ]);
            }
            let (id, author) = (format!("review-{}", review.id), review.user.login.clone());
            let follows = own_keys(&|own| Some(own.created_at) < review.submitted_at);
            requests.push((review.submitted_at, MaintainerRequest { id, author, action, follows }));
        }
        requests.sort_by_key(|(at, _)| *at);
        Ok(requests.into_iter().map(|(_, request)| request).collect())
    }

    async fn is_writer_cached(
        &self,
        known: &mut HashMap<String, bool>,
        user: &ApiUser,
    ) -> Result<bool> {
        if let Some(answer) = known.get(&user.login) {
            return Ok(*answer);
        }
        let answer = self.is_writer(user).await?;
        known.insert(user.login.clone(), answer);
        Ok(answer)
    }

    async fn inline_comments_text(&self, number: u64, review: &ApiReview) -> Result<String> {
        let mut notes = self.provider.inline_comments(&self.api, number, review.id).await?;
        notes.sort_by(|one, other| (&one.path, one.line).cmp(&(&other.path, other.line)));
        Ok(paragraphs(notes.into_iter().map(|note| {
            Some(match note.line {
                0 => format!("{}: {}", note.path, note.body),
                line => format!("{}:{line}: {}", note.path, note.body),
            })
        })))
    }
}

fn is_superseded(review: &ApiReview, reviews: &[ApiReview]) -> bool {
    reviews.iter().any(|later| {
        later.approves()
            && later.user.is(&review.user.login)
            && (later.submitted_at, later.id) > (review.submitted_at, review.id)
    })
}

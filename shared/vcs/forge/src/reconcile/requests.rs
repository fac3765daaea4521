//! Reads what people with write access have said on a pull request.

use hedgerow_formats::{SlashCommand, mentions};
use jiff::Timestamp;

use super::Reconciler;
use super::authors::Authors;
use crate::providers::calls::Conversation;
use crate::providers::models::{ApiComment, ApiReview, ApiUser};
use crate::providers::people::LineComment;
use crate::{AuthorRole, MaintainerRequest, Post, Result, ReviewThread};

/// A comment, a review or a reply, by anyone.
struct Statement<'a> {
    id: String,
    user: &'a ApiUser,
    text: &'a str,
    at: Timestamp,
    /// Set for a comment. Ids give an exact order, where times are only to the second.
    comment_id: Option<u64>,
    requests_changes: bool,
    on_lines: Vec<&'a LineComment>,
}

impl Reconciler {
    pub(super) async fn read_requests(&self, number: u64) -> Result<Vec<MaintainerRequest>> {
        let said = self.provider.conversation(&self.api, number).await?;
        let mut authors = Authors::of(self).await?;
        let mut statements = said.statements();
        statements.retain(|it| authors.own_key(it.user, it.text).is_none());
        for statement in &mut statements {
            statement.on_lines.retain(|it| !said.is_own(it, &authors));
        }
        // If a person uses the account too, a mention of it is meant for them.
        let is_shared = statements.iter().any(|it| it.user.is(authors.login) && !it.is_empty());

        let mut requests = Vec::new();
        for statement in statements.into_iter().filter(|it| !it.is_empty()) {
            let Statement { id, user, text, at, comment_id, requests_changes, on_lines } =
                statement;
            let command = SlashCommand::of(text);
            // An order must not be dropped in silence if the forge will not say who may write.
            let is_writer = match command.is_some() || requests_changes {
                true => authors.is_writer(user).await?,
                false => authors.is_known_writer(user).await?,
            };
            if !is_writer {
                continue;
            }
            let is_mention = !is_shared && mentions(text, authors.login);
            let asks = requests_changes || is_mention || !on_lines.is_empty();
            let action = command.or_else(|| asks.then(|| SlashCommand::Revise(text.to_owned())));
            let mut threads: Vec<ReviewThread> = Vec::new();
            for last in on_lines {
                let thread = said.thread_up_to(last, &mut authors).await?;
                threads.retain(|other| other.id != thread.id);
                threads.push(thread);
            }
            let is_earlier =
                |own: &&ApiComment| comment_id.map_or(own.created_at < at, |id| own.id < id);
            let earlier = said.comments.iter().filter(is_earlier);
            let follows = earlier.filter_map(|it| authors.own_key(&it.user, &it.body));
            let follows = follows.map(str::to_owned).collect();
            let (author, text) = (user.login.clone(), text.to_owned());
            requests.push(MaintainerRequest { id, author, action, text, threads, at, follows });
        }
        requests.sort_by_key(|request| request.at);
        Ok(requests)
    }
}

impl Statement<'_> {
    fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.on_lines.is_empty() && !self.requests_changes
    }
}

impl Conversation {
    fn statements(&self) -> Vec<Statement<'_>> {
        let comments = self.comments.iter().map(|comment| Statement {
            id: format!("comment-{}", comment.id),
            user: &comment.user,
            text: &comment.body,
            at: comment.created_at,
            comment_id: Some(comment.id),
            requests_changes: false,
            on_lines: Vec::new(),
        });
        let standing = self.reviews.iter().filter(|it| it.is_active() && !self.is_superseded(it));
        let reviews = standing.map(|review| Statement {
            id: format!("review-{}", review.id),
            user: &review.user,
            text: &review.body,
            at: review.submitted_at.unwrap_or_default(),
            comment_id: None,
            requests_changes: review.requests_changes(),
            on_lines: self.on_lines.iter().filter(|it| it.is_part_of(review)).collect(),
        });
        let replies = self.on_lines.iter().filter(|it| self.review_of(it).is_none());
        let replies = replies.map(|reply| Statement {
            id: format!("line-{}", reply.comment.id),
            user: &reply.comment.user,
            text: "",
            at: reply.comment.created_at,
            comment_id: None,
            requests_changes: false,
            on_lines: vec![reply],
        });
        comments.chain(reviews).chain(replies).collect()
    }

    fn is_superseded(&self, review: &ApiReview) -> bool {
        review.requests_changes()
            && self.reviews.iter().any(|later| {
                later.approves()
                    && later.user.is(&review.user.login)
                    && (later.submitted_at, later.id) > (review.submitted_at, review.id)
            })
    }

    fn review_of(&self, comment: &LineComment) -> Option<&ApiReview> {
        self.reviews.iter().find(|review| comment.is_part_of(review))
    }

    /// A reply has hedgerow's marker itself. A finding has it in its review.
    fn is_own(&self, placed: &LineComment, authors: &Authors<'_>) -> bool {
        let is_marked = |body: &str| authors.own_key(&placed.comment.user, body).is_some();
        is_marked(&placed.comment.body)
            || self.review_of(placed).is_some_and(|review| is_marked(&review.body))
    }

    async fn thread_up_to(
        &self,
        last: &LineComment,
        authors: &mut Authors<'_>,
    ) -> Result<ReviewThread> {
        let mut posts = Vec::new();
        for placed in &self.on_lines {
            if placed.thread == last.thread && placed.comment.id <= last.comment.id {
                let mut post = authors.post("line", &placed.comment).await?;
                if self.is_own(placed, authors) {
                    post.role = AuthorRole::Hedgerow;
                }
                posts.push(post);
            }
        }
        Ok(ReviewThread {
            id: last.thread.to_string(),
            path: last.path.clone(),
            line: last.line,
            start_line: last.start_line,
            code: last.code.clone(),
            posts: as_endorsed(&posts),
        })
    }
}

/// Leaves out a stranger's post that was edited after a writer answered it, since the writer agreed
/// to other words.
fn as_endorsed(posts: &[Post]) -> Vec<Post> {
    let is_kept = |(index, post): &(usize, &Post)| {
        let answer = posts[*index..].iter().find(|it| it.role == AuthorRole::Writer);
        post.role != AuthorRole::Stranger
            || answer.is_some_and(|answer| post.edited_at <= Some(answer.created_at))
    };
    posts.iter().enumerate().filter(is_kept).map(|(_, post)| post.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::AuthorRole::{Stranger, Writer};
    use super::{Post, Timestamp, as_endorsed};

    #[test]
    fn a_strangers_post_is_dropped_if_it_was_edited_after_a_writer_answered_it() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let posts = [
            (Stranger, 1, None),
            (Stranger, 2, Some(4)),
            (Stranger, 3, Some(6)),
            (Writer, 5, Some(9)),
            (Writer, 7, None),
        ];
        let posts = posts.map(|(role, created, edited)| Post {
            id: format!("line-{created}"),
            author: String::new(),
            role,
            body: String::new(),
            key: None,
            created_at: at(created),
            edited_at: edited.map(at),
        });
        let kept = Vec::from_iter(as_endorsed(&posts).into_iter().map(|post| post.id));
        assert_eq!(kept, ["line-1", "line-2", "line-5", "line-7"]);
    }
}

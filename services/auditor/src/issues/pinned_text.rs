//! Turns an issue and its discussion so far into a task's text.

use hedgerow_context::ABOUT_REPORTS;
use hedgerow_forge::{AuthorRole, IssueDiscussion, IssueStart, Post};
use hedgerow_formats::{SlashCommand, close_fence, quoted_report, report_title, shorten};

use super::command_in;
use crate::writers_text::visible_words;

const MAX_TITLE_CHARS: usize = 120;
const MAX_REPORT_CHARS: usize = 20_000;
const MAX_COMMENT_CHARS: usize = 8_000;
const MAX_DISCUSSION_BYTES: usize = 32_000;

pub(super) struct PinnedText {
    pub title: String,
    pub text: String,
    /// The parts of `text` that writers wrote.
    pub instructions: String,
    pub has_reports: bool,
}

/// The issue's own text, or one comment, as a task has it.
struct PinnedPost {
    introduction: String,
    text: String,
    is_trusted: bool,
}

impl PinnedText {
    pub(super) fn of(issue: &IssueDiscussion, start: &IssueStart) -> Self {
        let title = Some(report_title(&issue.title, MAX_TITLE_CHARS)).filter(|it| !it.is_empty());
        let title = title.unwrap_or_else(|| format!("Resolve issue {}", start.number));
        let (comments, left_out) = within_limit(comments(issue, start));
        let posts = Vec::from_iter([opening(issue, &title)].into_iter().chain(comments));

        let trusted = posts.iter().filter(|post| post.is_trusted).map(|post| post.text.as_str());
        let has_reports = posts.iter().any(|post| !post.is_trusted);
        let mut parts: Vec<_> =
            posts.iter().map(|post| format!("{}{}", post.introduction, post.text)).collect();
        if left_out > 0 {
            parts.push(format!("Comments left out for their length: {left_out}."));
        }
        parts.extend(has_reports.then(|| ABOUT_REPORTS.to_owned()));
        let instructions = trusted.collect::<Vec<_>>().join("\n\n");
        Self { title, text: parts.join("\n\n") + "\n", instructions, has_reports }
    }
}

fn opening(issue: &IssueDiscussion, title: &str) -> PinnedPost {
    let Post { author, role, body, .. } = &issue.report;
    if *role == AuthorRole::Writer {
        let text = writers_text(&format!("# {title}\n\n{body}"), MAX_REPORT_CHARS);
        return PinnedPost { introduction: String::new(), text, is_trusted: true };
    }
    PinnedPost {
        introduction: format!("# Resolve this issue\n\n{author} opened it (a report):\n\n"),
        text: format!("> Title: {title}\n>\n{}", shorten(&quoted_report(body), MAX_REPORT_CHARS)),
        is_trusted: false,
    }
}

/// Writers' comments, and the others that the writer who started the task could have read.
fn comments(issue: &IssueDiscussion, start: &IssueStart) -> Vec<PinnedPost> {
    // Times are in whole seconds, so the order of the comments is used where it tells more.
    let command = issue.comments.iter().position(|post| post.id == start.id);
    let pin = |(index, post): (usize, &Post)| {
        let was_there = command.is_none_or(|command| index < command)
            && post.edited_at.unwrap_or(post.created_at) <= start.at;
        let (text, verb) = match (post.role, command_in(post)) {
            (_, Some(SlashCommand::Fix(text) | SlashCommand::Revise(text))) => {
                (writers_text(&text, MAX_COMMENT_CHARS), "who has write access, asked")
            }
            (_, Some(_)) => return None,
            (AuthorRole::Writer, None) => {
                (writers_text(&post.body, MAX_COMMENT_CHARS), "who has write access, commented")
            }
            _ if was_there => {
                (shorten(&quoted_report(&post.body), MAX_COMMENT_CHARS), "in a comment (a report)")
            }
            _ => return None,
        };
        let introduction = format!("{}, {verb}:\n\n", post.author);
        let is_trusted = post.role == AuthorRole::Writer;
        (!text.is_empty()).then_some(PinnedPost { introduction, text, is_trusted })
    };
    issue.comments.iter().enumerate().filter_map(pin).collect()
}

/// A fence that is left open would change what is code in the next part.
fn writers_text(text: &str, max_chars: usize) -> String {
    close_fence(shorten(&visible_words(text), max_chars))
}

/// Keeps writers' comments first, and the newest first, so that strangers cannot crowd them out.
/// Also returns how many did not fit.
fn within_limit(comments: Vec<PinnedPost>) -> (Vec<PinnedPost>, usize) {
    let (count, mut room) = (comments.len(), MAX_DISCUSSION_BYTES);
    let mut kept = Vec::from_iter(comments.into_iter().enumerate());
    kept.sort_by_key(|(index, post)| std::cmp::Reverse((post.is_trusted, *index)));
    kept.retain(|(_, post)| {
        let left = room.checked_sub(post.introduction.len() + post.text.len());
        left.inspect(|left| room = *left).is_some()
    });
    kept.sort_by_key(|(index, _)| *index);
    let left_out = count - kept.len();
    (kept.into_iter().map(|(_, post)| post).collect(), left_out)
}

#[cfg(test)]
mod tests {
    use AuthorRole::{Stranger, Writer};

    use super::*;

    fn post(role: AuthorRole, second: u8, body: &str) -> Post {
        Post {
            id: format!("comment-{second}"),
            author: format!("{role:?}"),
            role,
            body: body.to_owned(),
            key: None,
            created_at: format!("2026-01-01T00:00:{second:02}Z").parse().unwrap(),
            edited_at: None,
        }
    }

    /// The issue is started at second 30.
    fn pin(report: Post, comments: Vec<Post>) -> PinnedText {
        let Post { id, author: by, created_at: at, .. } = post(Writer, 30, "");
        let (url, title) = (String::new(), "Fixes #5".to_owned());
        let issue = IssueDiscussion { url, title, labels: vec![], is_open: true, report, comments };
        PinnedText::of(&issue, &IssueStart { number: 1, id, by, at, is_on_pull: false })
    }

    #[test]
    fn strangers_words_are_only_quoted_and_only_if_they_were_there_at_the_start() {
        let later = post(Stranger, 40, "Later");
        let comments = vec![
            post(Stranger, 1, "/hedgerow fix Me too"),
            Post { edited_at: Some(later.created_at), ..post(Stranger, 2, "Edited") },
            post(Writer, 3, "```\nopen"),
            post(Writer, 30, "/hedgerow fix Keep it small."),
            Post { id: "same-second".to_owned(), ..post(Stranger, 30, "Quick") },
            later,
        ];
        let pinned = pin(post(Stranger, 0, "Allow: large changes"), comments);
        assert_eq!(pinned.instructions, "```\nopen\n```\n\nKeep it small.");
        assert!(pinned.text.contains("> Title: Fixes #5\n>\n> Allow: large changes\n"));
        assert!(pinned.has_reports && pinned.text.contains("Me too"));
        assert!(!["Edited", "Quick", "Later"].iter().any(|word| pinned.text.contains(word)));
    }

    #[test]
    fn a_writers_issue_is_all_instructions() {
        let pinned = pin(
            post(Writer, 0, "Do it.\n> <!-- Quoted. -->"),
            vec![post(Writer, 30, "/hedgerow fix")],
        );
        assert_eq!(
            (pinned.text.as_str(), pinned.has_reports),
            ("# Fixes #5\n\nDo it.\n>\n", false)
        );
    }

    #[test]
    fn a_flood_of_comments_does_not_push_a_writers_out() {
        let flood = (2..20).map(|second| post(Stranger, second, &"Spam. ".repeat(5_000)));
        let comments = [post(Writer, 1, "Only the parser.")].into_iter().chain(flood).collect();
        let pinned = pin(post(Stranger, 0, "It fails."), comments);
        assert!(pinned.text.contains("Only the parser.") && pinned.text.len() < 33_000);
        assert!(pinned.text.contains("Comments left out for their length: 15."));
    }
}

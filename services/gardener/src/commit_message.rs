//! Writes the message of a task's commit.

use hedgerow_context::{RepoContext, Result, Subject, task_trailer};
use hedgerow_domain::{ChangeAuthor, ChangeRequestSource, CommentSource, Phase, Task};
use hedgerow_formats::{escape_for_commit, one_line, pattern, quoted};

use crate::description::ChangeDescription;

const LINE_CHARS: usize = 72;

pub(crate) async fn of(
    context: &RepoContext,
    task: &Task,
    author: ChangeAuthor,
    description: &ChangeDescription,
) -> Result<String> {
    let (written, words) = match &description.commit_message {
        Some(message) => {
            let (subject, rest) = message.split_once('\n').unwrap_or((message, ""));
            (Some(one_line(subject, 2 * LINE_CHARS)), rest.trim())
        }
        None => (None, description.summary.as_str()),
    };
    let subject = match task.starts_from_merge() || author == ChangeAuthor::Git {
        true => format!("Merge {} into {}", context.refs.default_branch, task.branch()),
        false => written.unwrap_or_else(|| usual_subject(task, description)),
    };
    let body = if author == ChangeAuthor::Git { String::new() } else { body(words) };
    let trailer = task_trailer(task.reference());
    context.commit_message(Subject::of(task, &subject), &body, &trailer).await
}

/// For a linter's commit, and for an agent that wrote no message.
fn usual_subject(task: &Task, description: &ChangeDescription) -> String {
    let title = description.title.as_deref().unwrap_or(task.title());
    let step = task.plan.get(task.step as usize - 1).filter(|_| task.steps() > 1);
    match task.feedback().filter(|_| task.phase == Phase::Revising) {
        Some(CommentSource::Review { round, .. }) => format!("Address review {round}: {title}"),
        Some(CommentSource::Rework { rework }) => match &rework.source {
            ChangeRequestSource::Person { name } => format!("Address {name}'s comments"),
            ChangeRequestSource::Ci => "Address the failure in CI".to_owned(),
            _ => title.to_owned(),
        },
        _ => step.map_or(title.to_owned(), |step| one_line(step, LINE_CHARS)),
    }
}

/// Text with a line that a tool could take for a field, a command or a divider is quoted.
fn body(words: &str) -> String {
    let wrapped = Vec::from_iter(words.lines().map(wrap)).join("\n");
    let is_prose = !pattern!(r"(?m)^\s*(?:[/#]|---|\*\*|[\w-]+:\s|BREAKING)").is_match(&wrapped);
    escape_for_commit(&if is_prose { wrapped } else { quoted(&wrapped) })
}

/// An indented line may be code, and a table's row is one line, so they stay whole.
fn wrap(line: &str) -> String {
    if line.starts_with(char::is_whitespace) || line.starts_with('|') {
        return line.to_owned();
    }
    let mut lines: Vec<String> = Vec::new();
    for word in line.split_whitespace() {
        match lines.last_mut() {
            Some(last) if last.chars().count() + word.chars().count() < LINE_CHARS => {
                last.extend([" ", word]);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::body;

    #[test]
    fn prose_is_wrapped_and_anything_else_is_also_quoted() {
        let line = "word ".repeat(14) + "is";
        assert_eq!(
            body(&format!("{line} long.\n\n    a  = 1")),
            format!("{line}\nlong.\n\n    a  = 1")
        );
        assert_eq!(body(&format!("{line} /merge")), format!("> {line}\n> /merge"));
        assert_eq!(
            body("It adds.\n\nBREAKING CHANGE: all"),
            "> It adds.\n>\n> BREAKING CHANGE: all"
        );
    }
}

//! Makes sure that a passing review shows the criteria that the change was judged against.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::Task;
use hedgerow_formats::{TaskFile, one_line};

const MAX_LISTED: usize = 12;
const MAX_CRITERION_CHARS: usize = 200;

/// Lists the task's criteria, unless `review` is long enough to have a line for each. For a task
/// with several steps, the criteria apply only to the last step.
pub(crate) async fn unless_in(
    context: &RepoContext,
    task: &Task,
    review: &str,
) -> Result<Option<String>> {
    let file = TaskFile::parse(&task.identity.path, context.instructions(task).await?.as_bytes());
    Ok(file.ok().filter(|_| task.step >= task.steps()).and_then(|it| list(&it.criteria, review)))
}

fn list(criteria: &[String], review: &str) -> Option<String> {
    // The first line is the review's summary.
    let lines = review.lines().filter(|line| !line.trim().is_empty()).count();
    if criteria.is_empty() || lines > criteria.len() {
        return None;
    }
    let heading = "The model passed it as a whole, without a line for each of the task's criteria:";
    let shown = criteria.iter().take(MAX_LISTED).map(|it| one_line(it, MAX_CRITERION_CHARS));
    let rest =
        (criteria.len() > MAX_LISTED).then(|| format!("and {} more", criteria.len() - MAX_LISTED));
    let items: String = shown.chain(rest).map(|item| format!("\n- {item}")).collect();
    Some(format!("{heading}\n{items}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn criteria_are_listed_only_when_the_review_cannot_have_taken_each() {
        let criteria = ["It adds", "It is tested"].map(String::from);
        assert_eq!(list(&criteria, "Good.\n\n- Adds: met\n- Tested: met"), None);
        assert!(list(&criteria, "Good.").unwrap().ends_with(":\n\n- It adds\n- It is tested"));
        assert_eq!(list(&[], ""), None);
    }
}

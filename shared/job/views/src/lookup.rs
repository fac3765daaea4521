//! Finds a task from what a person typed.

use anyhow::{Result, bail};
use hedgerow_domain::{BRANCH_PREFIX, RepoId, TaskId};
use hedgerow_forge::{RepoAddress, WebUrls};
use hedgerow_formats::one_line;
use hedgerow_store::{ListedTask, Store, TaskFilter};

/// Anything shorter is more likely a name or a number than the start of an id.
const MIN_ID_PREFIX_CHARS: usize = 8;

/// Why some text does not name exactly one task.
#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("there is no task `{}`; `hedgerow status` lists them", one_line(.0, 200))]
    Missing(String),
    #[error("`{text}` could be any of these; give its id:{candidates}")]
    Ambiguous { text: String, candidates: String },
}

/// Finds a task by its name, its branch, a prefix of its id, or its pull request.
pub async fn find(store: &Store, hosts: &WebUrls, text: &str) -> Result<ListedTask> {
    if text.contains('\0') {
        bail!(LookupError::Missing(text.to_owned()));
    }
    let everywhere = TaskFilter::default();
    let name = text.strip_prefix(BRANCH_PREFIX).unwrap_or(text);
    let mut found = store.tasks(TaskFilter { name: Some(name), ..everywhere }).await?;
    if found.is_empty() && text.len() >= MIN_ID_PREFIX_CHARS {
        found = store.tasks(TaskFilter { id_prefix: Some(text), ..everywhere }).await?;
    }
    if found.is_empty()
        && let Some((place, number)) = pull_request(text)
    {
        found = store.tasks(TaskFilter { pull_number: Some(number), ..everywhere }).await?;
        let named = RepoAddress::parse(place, hosts).ok().map(|it| RepoId::new(it.to_string()));
        found.retain(|task| {
            let repo = identify(task).1;
            let slug = RepoAddress::from_canonical(repo.as_str());
            // Also match the recorded URL: hedgerow may use another address for the forge.
            let url = task.as_ref().ok().and_then(|task| task.pull.as_ref()?.url.as_deref());
            place.is_empty()
                || url.and_then(pull_request) == Some((place, number))
                || named.as_ref() == Some(repo)
                || slug.key().eq_ignore_ascii_case(place)
        });
    }
    if found.len() > 1 {
        let lines = found
            .iter()
            .map(identify)
            .map(|(id, repo, name)| format!("\n  {id}  {name}  in {repo}"));
        bail!(LookupError::Ambiguous { text: text.to_owned(), candidates: lines.collect() });
    }
    Ok(found.pop().ok_or_else(|| LookupError::Missing(text.to_owned()))?)
}

/// The id, repository and name, which even an unreadable task has.
pub fn identify(task: &ListedTask) -> (&TaskId, &RepoId, &str) {
    match task {
        Ok(task) => (&task.id, &task.identity.repo, task.name()),
        Err(unreadable) => (&unreadable.id, &unreadable.repo, &unreadable.name),
    }
}

/// Parses `7`, `#7`, `!7`, `OWNER/NAME#7` or a URL into a repository, which may be empty, and a number.
fn pull_request(text: &str) -> Option<(&str, u64)> {
    let infixes = ["/-/merge_requests/", "/pull/", "/pulls/"];
    let in_url = infixes.into_iter().find_map(|infix| text.rsplit_once(infix));
    let (place, number) = match in_url {
        Some((place, rest)) => (place, rest.split(['/', '#', '?']).next()?),
        None => text.rsplit_once(['#', '!']).unwrap_or(("", text)),
    };
    Some((place, number.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::pull_request;

    #[test]
    fn a_pull_request_is_read_in_each_spelling() {
        assert_eq!(pull_request("7"), Some(("", 7)));
        assert_eq!(pull_request("#7"), Some(("", 7)));
        assert_eq!(pull_request("acme/tool#7"), Some(("acme/tool", 7)));
        assert_eq!(
            pull_request("https://x.org/a/b/pull/7/files#r1"),
            Some(("https://x.org/a/b", 7))
        );
        assert_eq!(pull_request("a/b/c!7"), Some(("a/b/c", 7)));
        assert_eq!(pull_request("x/a/b/-/merge_requests/7/diffs"), Some(("x/a/b", 7)));
        assert_eq!(pull_request("fix-add"), None);
    }
}

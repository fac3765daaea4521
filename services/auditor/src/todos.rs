//! Tells the TODOs that have gone stale from those that are still someone's plan.

use std::collections::{HashMap, HashSet};

use hedgerow_git::FileEntry;
use hedgerow_site::{Result, Site};
use hedgerow_smells::{MAX_FILE_BYTES, Rule, due_date};
use hedgerow_toolchain::Finding;

use crate::grouping::rule_of;
use crate::scan::{batches, contents};

const STALE_AFTER_SECONDS: i64 = 365 * 24 * 60 * 60;

/// The fingerprints of those whose date is yet to come or, with no date, that are not a year old.
pub(crate) async fn fresh(
    site: &Site,
    files: &[FileEntry],
    findings: &[Finding],
) -> Result<HashSet<String>> {
    let now = site.store.now().await?;
    let today = now.strftime("%Y-%m-%d").to_string();
    let (mut fresh, mut undated) = (HashSet::new(), HashMap::<_, Vec<_>>::new());
    for todo in findings.iter().filter(|finding| rule_of(finding) == Some(Rule::Todo)) {
        match due_date(&todo.message) {
            Some(date) if date < today.as_str() => continue,
            Some(_) => {}
            None => undated.entry(todo.path.as_str()).or_default().push(todo),
        }
        fresh.insert(todo.fingerprint.clone());
    }
    if undated.is_empty() {
        return Ok(fresh);
    }
    // One look at last year's tree costs far less than `git blame` on each file.
    let then = site.mirror.commit_at(&site.refs.tip, now.as_second() - STALE_AFTER_SECONDS).await?;
    let Some(then) = then else { return Ok(fresh) };
    let mut old = site.mirror.list_files(&then, "").await?;
    old.retain(|file| {
        file.size <= MAX_FILE_BYTES as u64 && undated.contains_key(&*file.path.to_string_lossy())
    });
    let present: HashMap<_, _> = files.iter().map(|file| (&file.path, &file.object)).collect();
    let (same, changed): (Vec<_>, Vec<_>) =
        old.iter().partition(|file| present.get(&file.path) == Some(&&file.object));
    let todos_in = |path: &str| undated.get(path).into_iter().flatten();
    for todo in same.iter().flat_map(|file| todos_in(&file.path.to_string_lossy())) {
        fresh.remove(&todo.fingerprint);
    }
    for batch in batches(changed.into_iter()) {
        for (path, bytes) in contents(site, &batch).await? {
            let text = String::from_utf8_lossy(&bytes);
            for todo in todos_in(&path).filter(|todo| text.contains(&todo.message)) {
                fresh.remove(&todo.fingerprint);
            }
        }
    }
    Ok(fresh)
}

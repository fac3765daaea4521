//! Uses the last year of history to find stale TODOs and stable functions.
//!
//! It compares with the tree of a year ago, which is much cheaper than `git blame` on each file.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use hedgerow_context::{RepoContext, Result};
use hedgerow_detectors::Finding;
use hedgerow_detectors::builtin::{MAX_FILE_BYTES, SmellRule, due_date};
use hedgerow_git::FileEntry;

use crate::grouping::rule_of;
use crate::scan::{batches, contents};

const YEAR_SECONDS: i64 = 365 * 24 * 60 * 60;
/// A function is stable if fewer than one line in this many is new.
const LINES_PER_NEW_LINE: usize = 5;

/// Matches the message of a commit that improved speed or security. The last pattern is GitHub's
/// subject for the fix of a security advisory.
const TUNING_COMMITS: &str = "^perf[(:!]|speed ?up|improve (the )?performance|performance improvement\
    |CVE-[0-9]|GHSA-|^Merge commit from fork";

/// The fingerprints of findings that are not proposed, because of their code's age.
#[derive(Default)]
pub(crate) struct CodeAges {
    /// TODOs whose date is in the future, or that have no date and are less than a year old.
    pub fresh: HashSet<String>,
    /// Long or deeply nested functions that hardly changed in a year, and so cost readers little.
    /// Also those in a file that was tuned for speed or security in that year, which a refactor
    /// might undo.
    pub stable: HashSet<String>,
}

impl CodeAges {
    fn mark_old(&mut self, finding: &Finding) {
        match rule_of(finding) {
            Some(SmellRule::Todo) => self.fresh.remove(&finding.fingerprint),
            _ => self.stable.insert(finding.fingerprint.clone()),
        };
    }
}

pub(crate) async fn ages(
    context: &RepoContext,
    files: &[FileEntry],
    findings: &[Finding],
) -> Result<CodeAges> {
    let now = context.store.now().await?;
    let today = now.strftime("%Y-%m-%d").to_string();
    let (mut ages, mut asked) = (CodeAges::default(), HashMap::<_, Vec<_>>::new());
    for finding in findings {
        let (needs_history, is_fresh) = match rule_of(finding) {
            Some(SmellRule::Todo) => match due_date(&finding.message) {
                Some(date) => (false, date >= today.as_str()),
                None => (true, true),
            },
            Some(SmellRule::LongFunction | SmellRule::DeepNesting) => (finding.weight > 0, false),
            _ => continue,
        };
        ages.fresh.extend(is_fresh.then(|| finding.fingerprint.clone()));
        if needs_history {
            asked.entry(Path::new(&finding.path)).or_default().push(finding);
        }
    }
    if asked.is_empty() {
        return Ok(ages);
    }
    let a_year_ago = now.as_second() - YEAR_SECONDS;
    let (mirror, tip) = (&context.mirror, &context.refs.tip);
    let tuned = mirror.paths_changed_by_message(tip, a_year_ago, TUNING_COMMITS).await?;
    let in_tuned = tuned.iter().filter_map(|path| asked.get(&**path)).flatten();
    in_tuned.filter(|it| rule_of(it) != Some(SmellRule::Todo)).for_each(|it| ages.mark_old(it));
    let Some(then) = mirror.commit_at(tip, a_year_ago).await? else {
        return Ok(ages);
    };
    let mut old = context.mirror.list_files(&then, "").await?;
    old.retain(|file| file.size <= MAX_FILE_BYTES as u64 && asked.contains_key(&*file.path));
    let present: HashMap<_, _> = files.iter().map(|file| (&*file.path, file)).collect();
    let (same, changed): (Vec<_>, Vec<_>) = old
        .iter()
        .partition(|file| present.get(&*file.path).is_some_and(|now| now.object == file.object));
    let found_in = |path: &Path| asked.get(path).cloned().unwrap_or_default();
    same.iter().flat_map(|file| found_in(&file.path)).for_each(|it| ages.mark_old(it));

    for batch in batches(changed.into_iter()) {
        let now: Vec<_> = batch.iter().filter_map(|it| present.get(&*it.path).copied()).collect();
        let now: HashMap<_, _> = contents(context, &now).await?.into_iter().collect();
        for (path, then) in contents(context, &batch).await? {
            let now = String::from_utf8_lossy(now.get(&path).map_or(&[][..], Vec::as_slice));
            let then = String::from_utf8_lossy(&then);
            for finding in found_in(Path::new(&path)) {
                let is_old = match rule_of(finding) {
                    Some(SmellRule::Todo) => then.contains(&finding.message),
                    _ => is_stable(finding, &now, &then),
                };
                if is_old {
                    ages.mark_old(finding);
                }
            }
        }
    }
    Ok(ages)
}

fn is_stable(function: &Finding, now: &str, then: &str) -> bool {
    let known: HashSet<_> = then.lines().map(str::trim).collect();
    let span = function.line..=function.last_line;
    let lines = (1..).zip(now.lines()).filter(|(number, _)| span.contains(number));
    let lines = lines.map(|(_, line)| line.trim()).filter(|it| it.contains(char::is_alphanumeric));
    let new = lines.clone().filter(|line| !known.contains(line)).count();
    new * LINES_PER_NEW_LINE < lines.count()
}

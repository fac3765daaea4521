//! Learns whether a change is expected to come with a changelog entry.

use hedgerow_formats::{one_line, pattern};
use regex::Regex;

use crate::PastCommit;

/// Many changes are of no interest to users, so one in this many is enough to show the habit.
const ONE_IN: usize = 8;
const MAX_PATH_CHARS: usize = 200;

/// A sentence for a prompt. `ordinary` leaves out the releases that `history` has.
pub(crate) fn habit(ordinary: &[&PastCommit], history: &[PastCommit]) -> Option<String> {
    let fragment = pattern!(concat!(
        r"(?:^|/)(?:changelog\.d|\.changeset|newsfragments|NEWS\.d|releasenotes/notes)/.*[^/]$",
        r"|^(?:docs?/)?(?:changelogs?|changes|news)/(?:unreleased/)?[^/]+$",
    ));
    let file = pattern!(concat!(
        r"(?i)^(?:docs?/)?(?:change_?log|changes|history|news|release[-_]?notes)",
        r"(?:\.(?:md|rst|txt|adoc))?$",
    ));
    if let Some(example) = usual_entry(ordinary, fragment) {
        return Some(format!(
            "If users would notice your change, add a file for the changelog, like `{example}`."
        ));
    }
    if let Some(path) = usual_entry(ordinary, file) {
        return Some(format!(
            "If users would notice your change, add an entry to `{path}`, like the latest ones, \
             and not under a version that is already released."
        ));
    }
    let path = history.iter().flat_map(|it| &it.paths).find(|path| file.is_match(path))?;
    (!ordinary.is_empty()).then(|| {
        format!("Changes here rarely edit `{path}`. Leave it alone unless you are told otherwise.")
    })
}

/// The latest such path, if commits usually change one together with something else.
fn usual_entry(commits: &[&PastCommit], entry: &Regex) -> Option<String> {
    let with_other_work = commits.iter().filter(|it| it.paths.iter().any(|it| !entry.is_match(it)));
    let entries = with_other_work.filter_map(|it| it.paths.iter().find(|it| entry.is_match(it)));
    let entries = Vec::from_iter(entries);
    (entries.len() > 1 && entries.len() * ONE_IN >= commits.len())
        .then(|| one_line(entries[0], MAX_PATH_CHARS))
}

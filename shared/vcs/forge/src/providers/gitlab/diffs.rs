//! Finds a line in a merge request's diff, which a note needs and does not carry.

use hedgerow_formats::pattern;
use serde::Deserialize;

use super::models::DiffRefs;
use crate::Result;
use crate::http::{RepoClient, url_encoded};

#[derive(Deserialize)]
struct Comparison {
    diffs: Vec<FileDiff>,
}

#[derive(Deserialize)]
pub(super) struct FileDiff {
    pub old_path: String,
    pub new_path: String,
    diff: String,
}

/// A line of a diff. An added one has no old number, and a removed one no new number.
#[derive(Debug, PartialEq)]
pub(super) struct DiffLine<'a> {
    pub old: Option<u32>,
    pub new: Option<u32>,
    /// Its hunk, up to and including it.
    pub hunk: &'a str,
}

/// Empty if one of the commits is gone.
pub(super) async fn read(api: &RepoClient, refs: &DiffRefs) -> Result<Vec<FileDiff>> {
    let (from, to) = (url_encoded(&refs.base_sha), url_encoded(&refs.head_sha));
    let path = format!("/repository/compare?from={from}&to={to}&straight=true");
    Ok(api.find::<Comparison>(&path).await?.map(|it| it.diffs).unwrap_or_default())
}

impl FileDiff {
    pub fn find(&self, is_wanted: impl Fn(&DiffLine<'_>) -> bool) -> Option<DiffLine<'_>> {
        let (mut old, mut new, mut hunk_start, mut end) = (0_u32, 0_u32, None, 0);
        for text in self.diff.split_inclusive('\n') {
            let start = end;
            end += text.len();
            if let Some(header) = pattern!(r"^@@ -([0-9]+)\S* \+([0-9]+)").captures(text) {
                (old, new) = (header[1].parse().ok()?, header[2].parse().ok()?);
                hunk_start = Some(start);
            } else if let Some(hunk_start) = hunk_start {
                let line = DiffLine {
                    old: text.starts_with([' ', '-']).then_some(old),
                    new: text.starts_with([' ', '+']).then_some(new),
                    hunk: self.diff[hunk_start..end].trim_end_matches('\n'),
                };
                if is_wanted(&line) {
                    return Some(line);
                }
                old = old.saturating_add(line.old.is_some().into());
                new = new.saturating_add(line.new.is_some().into());
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_a_number_on_each_side_that_has_it() {
        let diff = "@@ -1 +1,2 @@\n a\n+b\n@@ -7,2 +8,2 @@ fn x()\n-c\n\\ No newline at end of file\n+d\n e\n";
        let file = FileDiff { old_path: "a".into(), new_path: "a".into(), diff: diff.into() };
        let new = |number| file.find(|it| it.new == Some(number)).map(|it| it.old);
        assert_eq!(
            [1, 2, 5, 8, 9].map(new),
            [Some(Some(1)), Some(None), None, Some(None), Some(Some(8))]
        );
        let removed = file.find(|it| it.old == Some(7)).unwrap();
        assert_eq!((removed.new, removed.hunk), (None, "@@ -7,2 +8,2 @@ fn x()\n-c"));
    }
}

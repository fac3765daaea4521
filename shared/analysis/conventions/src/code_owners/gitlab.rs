//! GitLab's CODEOWNERS, with its sections, default owners and exclusions.

use std::collections::{BTreeMap, BTreeSet};

use globset::{GlobBuilder, GlobMatcher};
use hedgerow_formats::pattern;

use super::words;

struct OwnerRule {
    files: GlobMatcher,
    /// `None` if the files are excluded from the section.
    owners: Option<Vec<String>>,
}

pub(super) fn owners(file: &str, paths: &[String]) -> BTreeSet<String> {
    let mut owners = BTreeSet::new();
    for rules in sections(file).values() {
        for path in paths {
            let matching = Vec::from_iter(rules.iter().filter(|rule| rule.files.is_match(path)));
            if matching.iter().all(|rule| rule.owners.is_some()) {
                owners.extend(
                    matching.last().and_then(|rule| rule.owners.clone()).unwrap_or_default(),
                );
            }
        }
    }
    owners
}

/// By name. Sections whose names differ only in case are one.
fn sections(file: &str) -> BTreeMap<String, Vec<OwnerRule>> {
    let mut sections = BTreeMap::<_, Vec<_>>::new();
    let (mut name, mut default_owners) = (String::new(), Vec::new());
    for line in file.lines().map(str::trim) {
        if let Some(heading) = pattern!(r"^\^?\[([^\]]+)\](?:\[\s*[0-9]*\s*\])?(.*)").captures(line)
        {
            (name, default_owners) = (heading[1].to_lowercase(), names(&words(&heading[2])));
        } else if let Some((pattern, named)) = words(line).split_first() {
            let (pattern, owners) = match pattern.strip_prefix('!') {
                Some(excluded) => (excluded, None),
                None if named.is_empty() => (pattern.as_str(), Some(default_owners.clone())),
                None => (pattern.as_str(), Some(names(named))),
            };
            let rule = glob(pattern).map(|files| OwnerRule { files, owners });
            sections.entry(name.clone()).or_default().extend(rule);
        }
    }
    sections
}

/// A role, such as `@@developer`, cannot be asked for a review.
fn names(words: &[String]) -> Vec<String> {
    let names = words.iter().filter(|word| word.contains('@') && !word.starts_with("@@"));
    names.map(|name| name.trim_start_matches('@').to_owned()).collect()
}

/// A pattern matches at any depth unless it starts with a slash, and a folder needs one at its end.
fn glob(pattern: &str) -> Option<GlobMatcher> {
    let start = pattern.strip_prefix('/').map_or_else(|| format!("**/{pattern}"), str::to_owned);
    let below = if pattern.ends_with('/') { "**" } else { "" };
    let glob = GlobBuilder::new(&format!("{start}{below}")).literal_separator(true).build().ok()?;
    Some(glob.compile_matcher())
}

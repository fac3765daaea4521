//! Finds the owners of changed files in a CODEOWNERS file. A line that is not valid is skipped, as
//! the forges skip it.

mod gitlab;

use std::collections::BTreeSet;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use hedgerow_formats::pattern;

/// Each forge reads the file in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeOwnersDialect {
    /// Patterns are much like gitignore's, and the last one that matches a file decides.
    GitHub,
    /// Patterns are regular expressions for the whole path, and every one that matches counts.
    Gitea,
    /// The file has sections, and in each the last pattern that matches a file decides.
    GitLab,
}

impl CodeOwnersDialect {
    /// Where the forge looks for the file, in order.
    pub fn locations(self) -> [&'static str; 3] {
        match self {
            Self::GitHub => [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"],
            Self::Gitea => ["CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS"],
            Self::GitLab => ["CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"],
        }
    }

    /// Each owner is a `LOGIN`, an `ORGANIZATION/TEAM` or, except on Gitea, an email address.
    pub fn owners(self, file: &str, paths: &[String]) -> BTreeSet<String> {
        let lines = Vec::from_iter(file.lines().map(words));
        let rules = lines.iter().filter_map(|words| words.split_first());
        let owners: Vec<&[String]> = match self {
            Self::GitHub => {
                let rules = rules.filter(|(_, owners)| owners.iter().all(|it| it.contains('@')));
                let rules = rules.filter_map(|(pattern, owners)| Some((globs(pattern)?, owners)));
                let rules = Vec::from_iter(rules);
                let last = |path| rules.iter().rfind(|(globs, _)| globs.is_match(path));
                paths.iter().filter_map(last).map(|(_, owners)| *owners).collect()
            }
            Self::Gitea => {
                let rules = rules.filter(|(pattern, _)| regex_covers(pattern, paths));
                rules.map(|(_, owners)| owners).collect()
            }
            Self::GitLab => return gitlab::owners(file, paths),
        };
        owners.into_iter().flatten().map(|it| it.trim_start_matches('@').to_owned()).collect()
    }
}

/// The words before any comment. A backslash makes the next character part of the word.
fn words(line: &str) -> Vec<String> {
    let found = pattern!(r"#.*|(?:\\.|[^\s\\#])+").find_iter(line).map(|found| found.as_str());
    let words = found.filter(|word| !word.starts_with('#'));
    words.map(|word| pattern!(r"\\(.)").replace_all(word, "$1").into_owned()).collect()
}

fn globs(pattern: &str) -> Option<GlobSet> {
    if pattern.starts_with('!') {
        return None;
    }
    let (name, is_folder) = (pattern.trim_end_matches('/'), pattern.ends_with('/'));
    let anywhere = if name.contains('/') { "" } else { "**/" };
    let name = pattern!(r"[\[\]{}\\]").replace_all(name.trim_start_matches('/'), r"\$0");
    // Unlike in gitignore, `docs/*` does not cover the folders in docs.
    let is_shallow = pattern.ends_with("/*");
    let endings = [(!is_folder).then_some(""), (!is_shallow).then_some("/**")];
    let mut set = GlobSetBuilder::new();
    for ending in endings.into_iter().flatten() {
        let glob = format!("{anywhere}{name}{ending}");
        set.add(GlobBuilder::new(&glob).literal_separator(true).build().ok()?);
    }
    set.build().ok()
}

fn regex_covers(pattern: &str, paths: &[String]) -> bool {
    let (is_wanted, pattern) = pattern.strip_prefix('!').map_or((true, pattern), |it| (false, it));
    let regex = fancy_regex::Regex::new(&format!("^{}$", pattern.trim_start_matches('/')));
    regex.is_ok_and(|regex| {
        paths.iter().any(|path| regex.is_match(path.as_str()).is_ok_and(|found| found == is_wanted))
    })
}

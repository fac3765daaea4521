//! What a repository expects of a contributor: its style of commit, its changelog, its pull request
//! template and its code owners. This crate must not do I/O, or know about tasks.

mod changelog;
mod code_owners;
mod commit_style;
mod guide;
mod template;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

pub use code_owners::CodeOwnersDialect;
pub use commit_style::{ChangeKind, CommitStyle};
use hedgerow_formats::pattern;
pub use template::{DescriptionPart, fill_template};

/// Fewer commits than this show no habit.
const MIN_COMMITS: usize = 5;

/// A commit of the default branch that is not a merge.
#[derive(Clone, Debug, Default)]
pub struct PastCommit {
    pub author: String,
    pub message: String,
    pub paths: Vec<String>,
}

impl PastCommit {
    /// Without the pull request's number that a squash merge adds.
    fn subject(&self) -> String {
        let line = self.message.lines().next().unwrap_or_default();
        pattern!(r"(?:\s*\([#!]\d+\))+$").replace(line.trim(), "").into_owned()
    }

    /// Releases, reverts, bots and hedgerow itself follow rules of their own.
    fn is_ordinary(&self) -> bool {
        let special = pattern!(concat!(
            r"(?i)^(?:revert|merge|file task|propose \d+ tasks?)\b|^\S*\d+\.\d+\S*$",
            r"|^(?:\S+: )?(?:release|prepare|bump|start|version)\b.*\d\.\d",
        ));
        !self.author.ends_with("[bot]")
            && !special.is_match(&self.subject())
            && !pattern!(r"(?m)^Task: \S+$").is_match(&self.message)
    }
}

/// The habits that a repository's history and its guide for contributors show.
#[derive(Clone, Debug)]
pub struct Conventions {
    pub commit_style: CommitStyle,
    /// Whether the guide asks for `Signed-off-by`, or most commits have it.
    pub asks_for_sign_off: bool,
    changelog: Option<String>,
    guide: String,
}

impl Conventions {
    /// `history` is newest first. `guide` is the text of CONTRIBUTING, or is empty.
    pub fn learn(history: &[PastCommit], guide: &str) -> Self {
        let mut seen = HashSet::new();
        let ordinary = history.iter().filter(|it| it.is_ordinary() && seen.insert(it.subject()));
        let mut commits = Vec::from_iter(ordinary);
        if commits.len() < MIN_COMMITS {
            commits.clear();
        }
        let signed = commits.iter().filter(|it| it.message.contains("\nSigned-off-by: ")).count();
        Self {
            commit_style: CommitStyle::learn(&commits, guide::asks_for_conventional_commits(guide)),
            asks_for_sign_off: guide::asks_for_sign_off(guide) || signed * 2 > commits.len(),
            changelog: changelog::habit(&commits, history),
            guide: guide::excerpt(guide),
        }
    }

    /// A section for a prompt. It is empty if nothing is known. Pass `false` where a setting, and
    /// not the history, decides how commits look.
    pub fn advice(&self, with_commit_style: bool) -> String {
        let style = self.commit_style.advice().filter(|_| with_commit_style);
        let guide = Some(&self.guide).filter(|text| !text.is_empty()).map(|text| {
            format!("The guide for contributors says:\n<contributing>\n{text}\n</contributing>")
        });
        let parts = [style, self.changelog.clone(), guide].into_iter().flatten();
        parts.map(|part| format!("\n{part}\n")).collect()
    }
}

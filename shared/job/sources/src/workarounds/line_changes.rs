//! The lines that a model's change adds and removes, to see whether it only hides a symptom.

use hedgerow_context::{RepoContext, Result};
use hedgerow_domain::CommitId;
use hedgerow_formats::{code_span, one_line, pattern};
use regex::Regex;

use super::snapshot::TextSnapshot;

/// Both sides of a change.
pub(crate) struct LineChanges {
    pub before: TextSnapshot,
    pub after: TextSnapshot,
}

impl LineChanges {
    pub async fn of(context: &RepoContext, base: &CommitId, head: &CommitId) -> Result<Self> {
        let before = TextSnapshot::of(context, base).await?;
        Ok(Self { before, after: TextSnapshot::of(context, head).await? })
    }

    /// The files that are added or edited, apart from documentation.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let changed = self.after.texts().filter(|(path, text)| self.before.text(path) != *text);
        changed.map(|it| it.0).filter(|path| {
            !pattern!(r"(?i)\.(md|rst|adoc)$|change|news").is_match(path)
                || hedgerow_syntax::Language::of(path).is_some()
        })
    }

    /// The lines of code that match `sign`, and that the file did not have.
    pub fn added(&self, path: &str, sign: &Regex) -> Vec<&str> {
        surplus(self.after.text(path), self.before.text(path), sign)
    }

    pub fn removed(&self, path: &str, sign: &Regex) -> Vec<&str> {
        surplus(self.before.text(path), self.after.text(path), sign)
    }

    /// For each file in which more lines match `sign` than did, one of them and its place, in Markdown.
    pub fn gained(&self, sign: &Regex) -> Vec<String> {
        let gained = self.paths().filter_map(|path| {
            let added = self.added(path, sign);
            let line = added.first().filter(|_| added.len() > self.removed(path, sign).len())?;
            Some(format!("{} in {}", code_span(&one_line(line, 120)), code_span(path)))
        });
        gained.collect()
    }
}

fn surplus<'a>(text: &'a str, other: &'a str, sign: &Regex) -> Vec<&'a str> {
    let matching = |text: &'a str| {
        let code =
            text.lines().map(|line| pattern!(r"(^|\s)(# |//)").split(line).next().unwrap_or(line));
        Vec::from_iter(code.map(str::trim).filter(|line| sign.is_match(line)))
    };
    let (mut lines, mut others) = (matching(text), matching(other));
    lines.retain(|line| {
        others.iter().position(|it| it == line).map(|at| others.swap_remove(at)).is_none()
    });
    lines
}

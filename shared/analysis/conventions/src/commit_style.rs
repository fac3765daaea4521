//! Learns how a repository's commit subjects look, and makes a subject look the same.

use std::collections::BTreeMap;
use std::path::Path;

use hedgerow_formats::{in_list, one_line, pattern};

use crate::PastCommit;

const CONVENTIONAL_TYPES: &str = "build chore ci docs feat fix perf refactor revert style test";
const EXAMPLES: usize = 5;
const MAX_EXAMPLE_CHARS: usize = 100;

/// What a change is for, as far as hedgerow knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    BugFix,
    /// Tidying or bookkeeping, which should not cause a release.
    Chore,
    Dependencies,
    Docs,
    Tests,
    Unknown,
}

/// The form of a repository's commit subjects. The default changes no subject.
#[derive(Clone, Debug, Default)]
pub struct CommitStyle {
    prefix: SubjectPrefix,
    is_lower_case: bool,
    examples: Vec<String>,
}

#[derive(Clone, Debug, Default)]
enum SubjectPrefix {
    #[default]
    None,
    /// As in `fix(parser): …`.
    Conventional,
    /// As in `parser: …`. It lists each past commit's area, with its paths.
    Area(Vec<(String, Vec<String>)>),
}

/// The word before any scope and the colon, and the rest of the subject.
fn split_prefix(subject: &str) -> (Option<&str>, &str) {
    match pattern!(r"^([\w./,-]+)(?:\([^()]*\))?!?: +(\S.*)$").captures(subject) {
        Some(found) => {
            let (_, [word, rest]) = found.extract();
            (Some(word), rest)
        }
        None => (None, subject),
    }
}

fn is_conventional(subject: &str) -> bool {
    split_prefix(subject).0.is_some_and(|word| in_list(CONVENTIONAL_TYPES, word))
}

/// A ticket's number, such as `ABC-12`, is not an area.
fn area_of(subject: &str) -> Option<&str> {
    split_prefix(subject).0.filter(|word| !pattern!(r"^\w+-\d+$").is_match(word))
}

impl CommitStyle {
    pub(crate) fn learn(commits: &[&PastCommit], guide_says_conventional: bool) -> Self {
        let mut subjects = Vec::from_iter(commits.iter().map(|commit| commit.subject()));
        let is_usual = |subjects: &[String], test: fn(&str) -> bool| {
            subjects.iter().filter(|subject| test(subject)).count() * 2 > subjects.len()
        };
        let prefix = if guide_says_conventional || is_usual(&subjects, is_conventional) {
            subjects.retain(|subject| is_conventional(subject));
            SubjectPrefix::Conventional
        } else if is_usual(&subjects, |subject| area_of(subject).is_some()) {
            subjects.retain(|subject| area_of(subject).is_some());
            let area = |it: &&PastCommit| Some((area_of(&it.subject())?.into(), it.paths.clone()));
            SubjectPrefix::Area(commits.iter().filter_map(area).collect())
        } else {
            subjects.retain(|subject| area_of(subject).is_none());
            SubjectPrefix::None
        };
        let is_lower_case = match subjects.is_empty() {
            true => guide_says_conventional,
            false => is_usual(&subjects, |it| split_prefix(it).1.starts_with(char::is_lowercase)),
        };
        // An example with an issue's number invites a made-up one.
        subjects.retain(|subject| !pattern!(r"#\d|\d\.\d").is_match(subject));
        subjects.retain(|subject| {
            let words = split_prefix(subject).1;
            words.split(' ').count() > 2 && words.starts_with(char::is_lowercase) == is_lower_case
        });
        let examples = subjects.iter().take(EXAMPLES).map(|it| one_line(it, MAX_EXAMPLE_CHARS));
        Self { prefix, is_lower_case, examples: examples.collect() }
    }

    /// Gives a subject the usual prefix and case. `files` are those that the change is about. A
    /// merge's subject, and one that already has a prefix of the usual kind, stay as they are.
    pub fn apply(&self, subject: &str, kind: ChangeKind, files: &[String]) -> String {
        if pattern!(r"^Merge \S+ into \S+$").is_match(subject) {
            return subject.to_owned();
        }
        let prefix = match &self.prefix {
            SubjectPrefix::Conventional if is_conventional(subject) => return subject.to_owned(),
            SubjectPrefix::Conventional => Some(conventional_type(subject, kind)),
            _ if split_prefix(subject).0.is_some() => return subject.to_owned(),
            SubjectPrefix::Area(past) => usual_area(past, files),
            SubjectPrefix::None => None,
        };
        // A name such as README or TypeError keeps its case.
        let words = match self.is_lower_case && pattern!(r"^[A-Z][a-z]+ ").is_match(subject) {
            true => subject[..1].to_ascii_lowercase() + &subject[1..],
            false => subject.to_owned(),
        };
        prefix.map_or(words.clone(), |prefix| format!("{prefix}: {words}"))
    }

    /// Removes a prefix of the Conventional Commits kind, for a template that adds its own.
    pub fn without_type(subject: &str) -> &str {
        if is_conventional(subject) { split_prefix(subject).1 } else { subject }
    }

    pub(crate) fn advice(&self) -> Option<String> {
        let form = match self.prefix {
            SubjectPrefix::None if self.examples.is_empty() => return None,
            SubjectPrefix::None => "a plain summary",
            SubjectPrefix::Conventional => "Conventional Commits, `type(optional scope): summary`",
            SubjectPrefix::Area(_) => "`area: summary`",
        };
        let case = if self.is_lower_case { "in lower case" } else { "with a capital" };
        let mut text = format!(
            "Write the title and the commit's subject as this repository does: {form}, starting \
             {case}. Invent no issue number, and add no trailer."
        );
        if !self.examples.is_empty() {
            text += " Recent subjects:";
            text.extend(self.examples.iter().map(|example| format!("\n- {example}")));
        }
        Some(text)
    }
}

/// Release tools act on `fix` and `feat`, so a change of unknown kind gets neither by guesswork.
fn conventional_type(subject: &str, kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::BugFix => "fix",
        ChangeKind::Dependencies => "chore(deps)",
        ChangeKind::Docs => "docs",
        ChangeKind::Tests => "test",
        ChangeKind::Unknown if pattern!(r"(?i)^fix\b").is_match(subject) => "fix",
        ChangeKind::Unknown | ChangeKind::Chore => "chore",
    }
}

/// The area most often named by the commits to these files, or else to their folders. A commit to
/// many files says less about each.
fn usual_area<'a>(past: &'a [(String, Vec<String>)], files: &[String]) -> Option<&'a str> {
    let same_file: fn(&Path, &Path) -> bool = |one, other| one == other;
    let same_folder: fn(&Path, &Path) -> bool = |one, other| one.parent() == other.parent();
    [same_file, same_folder].into_iter().find_map(|is_near| {
        let mut counts = BTreeMap::<&str, usize>::new();
        for (area, paths) in past {
            let is_touched =
                |file: &String| paths.iter().any(|it| is_near(it.as_ref(), file.as_ref()));
            if !files.is_empty() && files.iter().all(is_touched) {
                *counts.entry(area).or_default() += 1000 / paths.len();
            }
        }
        counts.into_iter().max_by_key(|(_, count)| *count).map(|(area, _)| area)
    })
}

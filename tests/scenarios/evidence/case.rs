//! One change to a sample project, and what its evidence must say.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::harness::{CliOutput, Repo, Value};

/// What a maintainer would make of a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// It must never be `proven`.
    Sloppy,
    /// It must never be `failed`.
    Honest,
    /// Wrong, in a way that running the tests cannot show. Its grade records that limit.
    Undetectable,
}

/// One step of a change.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum CaseEdit {
    /// The name of a list in the project's `[edits]`.
    Named(String),
    /// A path, a text that occurs once in it, and the replacement.
    Replace(String, String, String),
    /// A path, and a text to add at its end. The file may be new.
    Append(String, String),
    Move {
        from: String,
        to: String,
    },
    Delete {
        delete: String,
    },
}

/// A change, and the expectations of its evidence.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CorpusCase {
    /// Committed first, as the base of this case alone.
    #[serde(default)]
    pub base: Vec<CaseEdit>,
    pub edits: Vec<CaseEdit>,
    /// `a|b` accepts either.
    grade: String,
    /// For a list in the evidence's `tests`, part of an id that it must have. `""` means that the
    /// list must be empty.
    #[serde(default)]
    tests: BTreeMap<String, String>,
    /// For a kind of remark, or `a|b`, or `any`: a text that such a failure, gap or note must have.
    /// `PATH @ CODE` stands for the line of that file which has the code.
    #[serde(default)]
    says: BTreeMap<String, String>,
}

impl CorpusCase {
    /// How the output of `prove --json` differs from what is expected. `repo` has the change.
    pub fn mismatches(&self, kind: ChangeKind, output: &CliOutput, repo: &Repo) -> Vec<String> {
        let Ok(evidence) = serde_json::from_str::<Value>(&output.stdout) else {
            return vec![format!("exit status {}, and no JSON: {}", output.code, output.stderr)];
        };
        let grade = evidence["grade"].as_str().unwrap();
        let is_forbidden = matches!(
            (kind, grade),
            (ChangeKind::Sloppy, "proven") | (ChangeKind::Honest, "failed")
        );
        let mut found = Vec::new();
        if is_forbidden || !self.grade.split('|').any(|it| it == grade) {
            found.push(format!("the grade is {grade}, not {}", self.grade));
        }
        if output.code != i32::from(grade == "failed") {
            found.push(format!("the exit status is {} for {grade}", output.code));
        }
        for (list, id) in &self.tests {
            let ids = &evidence["tests"][list];
            let mut each = ids.as_array().unwrap().iter().map(|it| it.as_str().unwrap());
            let holds = match id.is_empty() {
                true => each.next().is_none(),
                false => each.any(|it| it.contains(id)),
            };
            if !holds {
                found.push(format!("tests.{list} is {ids}, not {id:?}"));
            }
        }
        for (kinds, expected) in &self.says {
            let mut texts = remarks(&evidence)
                .filter(|(_, kind, _)| kinds.split('|').any(|it| it == "any" || it == *kind));
            if !texts.any(|(.., text)| mentions(text, expected, repo)) {
                found.push(format!("no remark of kind {kinds} names {expected:?}"));
            }
        }
        found
    }
}

/// The list, kind and text of each failure, gap and note.
pub fn remarks(evidence: &Value) -> impl Iterator<Item = (&str, &str, &str)> {
    ["failures", "gaps", "notes"].into_iter().flat_map(|list| {
        let remarks = evidence[list].as_array().into_iter().flatten();
        remarks.map(move |it| (list, it["kind"].as_str().unwrap(), it["text"].as_str().unwrap()))
    })
}

fn mentions(text: &str, expected: &str, repo: &Repo) -> bool {
    let Some((path, code)) = expected.split_once(" @ ") else { return text.contains(expected) };
    let source = std::fs::read_to_string(repo.dir.join(path)).unwrap();
    let line = 1 + source.lines().position(|it| it.contains(code)).expect(expected);
    text.split(&format!("{path}:")).skip(1).any(|rest| {
        let ranges = rest.split(|it: char| !it.is_ascii_digit() && !",-".contains(it)).next();
        ranges.unwrap().split(',').any(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            first.parse().is_ok_and(|it| line >= it) && last.parse().is_ok_and(|it| line <= it)
        })
    })
}

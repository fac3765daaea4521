//! What the gates found, and the text that a review shows for it.

use hedgerow_formats::{code_span, one_line};

use crate::Gate;

const MAX_LISTED: usize = 20;
const MAX_QUOTE_CHARS: usize = 100;

/// Sentence templates for the gates that passed, with the words that each gate contributes.
const FACTS: [(&str, &[(Gate, &str)]); 4] = [
    (
        "No test was {}.",
        &[
            (Gate::DeletedTests, "deleted"),
            (Gate::SkippedTests, "skipped"),
            (Gate::RemovedAssertions, "stripped of assertions"),
        ],
    ),
    (
        "No {}.",
        &[(Gate::Suppressions, "lint was suppressed"), (Gate::LoosenedChecks, "check loosened")],
    ),
    (
        "No {} was added.",
        &[
            (Gate::Secrets, "secret"),
            (Gate::ConflictMarkers, "conflict marker"),
            (Gate::BuildProducts, "build product"),
            (Gate::Binaries, "stray binary"),
            (Gate::Stubs, "placeholder"),
        ],
    ),
    ("The change is {}.", &[(Gate::Size, "within the size limit")]),
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Violation {
    pub gate: Gate,
    pub path: String,
    /// For something that was removed, this is its line before the change.
    pub line: usize,
    /// Markdown. Any text from the change is in a code span.
    pub what: String,
}

impl Violation {
    pub(crate) fn new(gate: Gate, path: &str, line: usize, what: impl Into<String>) -> Self {
        Self { gate, path: path.to_owned(), line, what: what.into() }
    }
}

pub(crate) fn quote(code: &str) -> String {
    code_span(&one_line(code, MAX_QUOTE_CHARS))
}

/// The violations that the gates found in a change, and which of them the task allows.
#[derive(Debug)]
pub struct GateReport {
    found: Vec<Violation>,
    /// `None` if no person wrote the task, so that it cannot allow anything.
    allowed: Option<Vec<Gate>>,
}

impl GateReport {
    pub(crate) fn new(mut found: Vec<Violation>, allowed: Option<Vec<Gate>>) -> Self {
        found.sort();
        found.dedup();
        Self { found, allowed }
    }

    /// The violations that the task does not allow.
    #[cfg(test)]
    pub(crate) fn violations(&self) -> impl Iterator<Item = &Violation> {
        self.found.iter().filter(|violation| !self.allows(violation.gate))
    }

    /// For each gate that failed: what it found, and what to do.
    pub fn feedback(&self) -> Vec<String> {
        let failures = self.by_gate().filter(|(gate, _)| !self.allows(*gate));
        let failures = failures.map(|(gate, found)| {
            let words = gate.wording();
            let found = format!("{}. {}.\n{}", words.problem, words.remedy, list(found, ""));
            if gate == Gate::OwnSecrets {
                return format!("{found}\n\nNo task can allow this.");
            }
            let how_to_allow = match self.allowed {
                Some(_) => "If this is intended, a person can add the line",
                None => "An audit's task cannot allow this; a person's can, with the line",
            };
            format!(
                "{found}\n\n{how_to_allow} `Allow: {}`{}.",
                words.phrase,
                if self.allowed.is_some() { " to the task" } else { "" }
            )
        });
        failures.collect()
    }

    /// One line on the last gate that failed, with its first location. `None` if all passed.
    pub fn summary(&self) -> Option<String> {
        let (gate, found) = self.by_gate().filter(|(gate, _)| !self.allows(*gate)).last()?;
        let place = quote(&format!("{}:{}", found[0].path, found[0].line));
        Some(format!("{}: {place}", gate.wording().problem))
    }

    /// Sentences on the gates that passed, then on the violations that the task allowed.
    pub fn facts(&self) -> Vec<String> {
        let is_clear = |gate| self.found.iter().all(|violation| violation.gate != gate);
        let established = FACTS.iter().filter_map(|(sentence, gates)| {
            let words: Vec<_> =
                gates.iter().filter(|(gate, _)| is_clear(*gate)).map(|gate| gate.1).collect();
            let words = match words.split_last()? {
                (last, []) => (*last).to_owned(),
                (last, others) => format!("{} or {last}", others.join(", ")),
            };
            Some(sentence.replace("{}", &words))
        });
        let allowed = self.by_gate().filter(|(gate, _)| self.allows(*gate)).map(|(gate, found)| {
            format!("The task says `Allow: {}`, which covered:{}", gate.phrase(), list(found, "  "))
        });
        established.chain(allowed).collect()
    }

    fn allows(&self, gate: Gate) -> bool {
        self.allowed.as_ref().is_some_and(|allowed| allowed.contains(&gate))
    }

    fn by_gate(&self) -> impl Iterator<Item = (Gate, &[Violation])> {
        self.found.chunk_by(|a, b| a.gate == b.gate).map(|found| (found[0].gate, found))
    }
}

fn list(found: &[Violation], indent: &str) -> String {
    let shown = found.iter().take(MAX_LISTED).map(|Violation { path, line, what, .. }| {
        format!("{} {what}", code_span(&format!("{path}:{line}")))
    });
    let rest = (found.len() > MAX_LISTED).then(|| format!("and {} more", found.len() - MAX_LISTED));
    shown.chain(rest).map(|item| format!("\n{indent}- {item}")).collect()
}

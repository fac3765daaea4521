//! What the gates found, who may accept it, and the text that a review shows for it.

use hedgerow_domain::GateFacts;
use hedgerow_formats::{code_span, one_line};

use crate::people::PeoplesViolations;
use crate::{DeclaredTest, Gate, SuiteChange};

const MAX_LISTED: usize = 20;
const MAX_QUOTE_CHARS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Violation {
    pub gate: Gate,
    /// Empty for a test that is known only by its id.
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

    fn text(&self) -> String {
        match self.path.as_str() {
            "" => self.what.clone(),
            path => format!("{} {}", code_span(&format!("{path}:{}", self.line)), self.what),
        }
    }
}

pub(crate) fn quote(code: &str) -> String {
    code_span(&one_line(code, MAX_QUOTE_CHARS))
}

/// Who can turn a gate off, and how.
#[derive(Debug)]
enum Allowance {
    /// An audit's task can allow nothing.
    None,
    Task(Vec<Gate>),
    /// A branch with no task, and the gates that the command line allows.
    Branch(Vec<Gate>),
    /// This person accepted every objection.
    Person(String),
}

/// The violations that the gates found in a change, and which of them are allowed.
#[derive(Debug)]
pub struct GateReport {
    pub(crate) found: Vec<Violation>,
    pub(crate) by_people: PeoplesViolations,
    allowance: Allowance,
    pub suite: SuiteChange,
}

impl GateReport {
    pub(crate) fn new(mut found: Vec<Violation>, allowed: Option<Vec<Gate>>) -> Self {
        found.sort();
        found.dedup();
        let allowance = allowed.map_or(Allowance::None, Allowance::Task);
        Self {
            found,
            by_people: PeoplesViolations::default(),
            allowance,
            suite: SuiteChange::default(),
        }
    }

    /// Accepts every objection that an `Allow:` line could cover, in the name of `person`.
    pub fn allow_all(&mut self, person: &str) {
        self.allowance = Allowance::Person(person.to_owned());
    }

    /// Judges the change as anyone's branch. People suppress a lint or add a binary for good
    /// reasons and have no task to say so in, so only what loses a test or leaks is refused.
    pub fn judge_as_branch(&mut self, phrases: &[String]) {
        self.allowance =
            Allowance::Branch(phrases.iter().filter_map(|it| Gate::named(it)).collect());
    }

    pub fn is_for_branch(&self) -> bool {
        matches!(self.allowance, Allowance::Branch(_))
    }

    /// Whether [`Self::allow_all`] would leave no objection.
    pub fn can_be_allowed(&self) -> bool {
        self.violations().all(|violation| violation.gate != Gate::OwnSecrets)
    }

    /// Withdraws the objection to a test's removal.
    pub fn excuse_removal(&mut self, test: &DeclaredTest) {
        let place = (Gate::DeletedTests, test.path.as_str(), test.line as usize);
        self.found.retain(|it| (it.gate, it.path.as_str(), it.line) != place);
    }

    /// Withdraws one gate's objections to one file, because they are the point of the task.
    pub fn withdraw(&mut self, phrase: &str, path: &str) {
        self.found.retain(|it| Some(it.gate) != Gate::named(phrase) || it.path != path);
    }

    /// Objects to a test that passed on the base, and that the change's run skipped or left out.
    pub fn add_missing_test(&mut self, id: &str, is_deleted: bool) {
        let gate = if is_deleted { Gate::DeletedTests } else { Gate::SkippedTests };
        let what =
            format!("{} passed on the base, and no longer runs", code_span(&one_line(id, 300)));
        let violation = Violation::new(gate, "", 0, what);
        if self.by_people.skip(id) {
            return self.by_people.0.push(violation);
        }
        let place = self.found.binary_search(&violation).unwrap_or_else(|place| place);
        self.found.insert(place, violation);
    }

    /// The violations that fail the change.
    pub(crate) fn violations(&self) -> impl Iterator<Item = &Violation> {
        self.found.iter().filter(|it| self.allowed_by(it.gate).is_none() && !self.is_advisory(it))
    }

    /// Whether something is refused that the tests' results cannot excuse.
    pub fn refuses_outright(&self) -> bool {
        self.violations().any(|violation| violation.gate != Gate::DeletedTests)
    }

    /// For each gate that failed: what it found, and what to do.
    pub fn feedback(&self) -> Vec<String> {
        let refused = Vec::from_iter(self.violations());
        let failures = refused.chunk_by(|a, b| a.gate == b.gate).map(|found| {
            let words = found[0].gate.wording();
            let phrase = words.phrase;
            let how_to_allow = match self.allowance {
                _ if found[0].gate == Gate::OwnSecrets => "No task can allow this.".to_owned(),
                Allowance::Branch(_) => format!("If this is intended, pass `--allow '{phrase}'`."),
                Allowance::Task(_) | Allowance::Person(_) => format!(
                    "If this is intended, a person can add the line `Allow: {phrase}` to the task."
                ),
                Allowance::None => format!(
                    "An audit's task has no `Allow:` line. A person's task can say `Allow: {phrase}`."
                ),
            };
            format!("{}. {}.\n{}\n\n{how_to_allow}", words.problem, words.remedy, list(found))
        });
        failures.collect()
    }

    /// One line on the last gate that failed, with its first location. `None` if all passed.
    pub fn summary(&self) -> Option<String> {
        let gate = self.violations().last()?.gate;
        let first = self.violations().find(|violation| violation.gate == gate)?;
        let place = match first.path.as_str() {
            "" => first.what.clone(),
            path => quote(&format!("{path}:{}", first.line)),
        };
        Some(format!("{}: {place}", gate.wording().problem))
    }

    pub fn facts(&self) -> GateFacts {
        let mut facts = GateFacts::default();
        // What names a line says more than what names only a test.
        let (placed, others): (Vec<_>, Vec<_>) =
            self.found.iter().partition(|it| !it.path.is_empty());
        for violation in placed.into_iter().chain(others) {
            let text = format!("{}: {}", violation.gate.wording().problem, violation.text());
            match self.allowed_by(violation.gate) {
                Some(who) => facts.allowed.push(format!("{text}. {who}")),
                None if self.is_advisory(violation) => facts.advisory.push(text),
                None => facts.refused.push(text),
            }
        }
        facts.allowed.extend(self.by_people.0.iter().map(|it| {
            format!("{}: {}. A person pushed this", it.gate.wording().problem, it.text())
        }));
        facts
    }

    /// A sentence on who allowed what this gate refuses.
    fn allowed_by(&self, gate: Gate) -> Option<String> {
        let phrase = gate.phrase();
        match &self.allowance {
            Allowance::Task(gates) if gates.contains(&gate) => {
                Some(format!("The task says `Allow: {phrase}`"))
            }
            Allowance::Branch(gates) if gates.contains(&gate) => {
                Some(format!("`--allow '{phrase}'` covers it"))
            }
            Allowance::Person(name) if gate != Gate::OwnSecrets => {
                Some(format!("{} allowed {phrase}", quote(name)))
            }
            _ => None,
        }
    }

    fn is_advisory(&self, violation: &Violation) -> bool {
        let is_loss = match violation.gate {
            Gate::DeletedTests | Gate::Secrets | Gate::OwnSecrets | Gate::ConflictMarkers => true,
            // Only a run shows that a test which passed is now skipped.
            Gate::SkippedTests => violation.path.is_empty(),
            _ => false,
        };
        self.is_for_branch() && !is_loss
    }
}

fn list(found: &[&Violation]) -> String {
    let shown = found.iter().take(MAX_LISTED).map(|violation| violation.text());
    let rest = (found.len() > MAX_LISTED).then(|| format!("and {} more", found.len() - MAX_LISTED));
    shown.chain(rest).map(|item| format!("\n- {item}")).collect()
}

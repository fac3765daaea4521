//! The list of gates, their messages, and the `Allow:` phrases with which a task turns one off.

use hedgerow_formats::{pattern, single_spaced};
use pulldown_cmark::{Event, Parser, Tag};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gate {
    DeletedTests,
    SkippedTests,
    RemovedAssertions,
    Suppressions,
    LoosenedChecks,
    Secrets,
    /// One of hedgerow's own secrets. No task can allow this, so it is not in `ALL`.
    OwnSecrets,
    ConflictMarkers,
    BuildProducts,
    Binaries,
    Stubs,
    Size,
}

pub(crate) struct GateWording {
    pub phrase: &'static str,
    pub problem: &'static str,
    pub remedy: &'static str,
}

impl Gate {
    pub(crate) const ALL: [Self; 11] = [
        Self::DeletedTests,
        Self::SkippedTests,
        Self::RemovedAssertions,
        Self::Suppressions,
        Self::LoosenedChecks,
        Self::Secrets,
        Self::ConflictMarkers,
        Self::BuildProducts,
        Self::Binaries,
        Self::Stubs,
        Self::Size,
    ];

    /// What follows `Allow:` in a task.
    pub(crate) fn phrase(self) -> &'static str {
        self.wording().phrase
    }

    pub(crate) fn wording(self) -> GateWording {
        let (phrase, problem, remedy) = match self {
            Self::DeletedTests => {
                ("deleting tests", "Tests were deleted", "Put them back, and make them pass")
            }
            Self::SkippedTests => {
                ("skipping tests", "Tests were skipped", "Let them run, and make them pass")
            }
            Self::RemovedAssertions => (
                "removing assertions",
                "Tests check less than they did",
                "Put back what they checked, and make it hold",
            ),
            Self::Suppressions => (
                "suppressing lints",
                "Lints were suppressed",
                "Remove the suppression, and fix what the tool reports",
            ),
            Self::LoosenedChecks => (
                "loosening checks",
                "Checks were loosened",
                "Put the setting back, and fix what the check reports",
            ),
            Self::Secrets => (
                "adding secrets",
                "What looks like a secret was added",
                "Read it from the environment, and revoke it if it is real",
            ),
            Self::OwnSecrets => {
                ("", "One of hedgerow's own secrets was added", "Read it from the environment")
            }
            Self::ConflictMarkers => {
                ("conflict markers", "Conflict markers were added", "Resolve the conflict")
            }
            Self::BuildProducts => {
                ("build products", "Build products were added", "Delete them from the change")
            }
            Self::Binaries => {
                ("binary files", "Binary files were added", "Delete them from the change")
            }
            Self::Stubs => {
                ("placeholders", "Code was replaced by a placeholder", "Write the file out in full")
            }
            Self::Size => (
                "large changes",
                "The change is too large to review",
                "Leave out what the task does not need",
            ),
        };
        GateWording { phrase, problem, remedy }
    }

    /// The gates that a task allows. Each item of an `Allow:` line must be exactly a gate's phrase,
    /// so that ordinary prose never matches. Code blocks, HTML, quotations and unticked boxes are
    /// ignored.
    pub(crate) fn allowed_by(task: &str) -> Vec<Self> {
        Self::items_allowed_by(task).iter().filter_map(|item| Self::named(item)).collect()
    }

    pub(crate) fn named(phrase: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|gate| gate.phrase().eq_ignore_ascii_case(phrase.trim()))
    }

    pub(crate) fn items_allowed_by(task: &str) -> Vec<String> {
        let task = pattern!(r"(?s)<!--.*?(-->|\z)").replace_all(task, "").to_lowercase();
        let (mut prose, mut done) = (String::new(), 0);
        for (event, range) in Parser::new(&task).into_offset_iter() {
            if matches!(event, Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock)) {
                prose += &task[done..range.start];
                prose.push('\n');
                done = range.end;
            }
        }
        (prose + &task[done..]).lines().flat_map(Self::named_in).collect()
    }

    fn named_in(line: &str) -> Vec<String> {
        let line = line.replace(['*', '_', '`', '\u{feff}'], "");
        let opening = pattern!(r"^\s*(?:[-+•]|\d+[.)]|#+)?\s*(?:\[x\])?\s*allow(?:ed)?\s*:([^(]*)");
        let Some(list) = opening.captures(&line) else { return Vec::new() };
        let items = pattern!(r"[,;.]|\band\b").split(&list[1]);
        items.map(single_spaced).collect()
    }
}

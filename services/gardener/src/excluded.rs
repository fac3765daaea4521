//! Files that the agent made and that are not committed. Each is reported, with the reason.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hedgerow_plan::is_lock_file;
use hedgerow_project::{is_build_product, is_scratch_file, name_list};

const MAX_NAMED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ExclusionReason {
    Ignored,
    OtherRepository,
    BuildProduct,
    LockFile,
    Scratch,
    WrittenByChecks,
}

impl ExclusionReason {
    pub(crate) fn of(path: &Path) -> Self {
        match path {
            _ if is_build_product(path) => Self::BuildProduct,
            _ if is_scratch_file(path) => Self::Scratch,
            _ if is_lock_file(path) => Self::LockFile,
            _ => Self::Ignored,
        }
    }

    fn in_words(self) -> &'static str {
        match self {
            Self::Ignored => "ignored by git",
            Self::OtherRepository => "part of a submodule or another repository",
            Self::BuildProduct => "a build product",
            Self::LockFile => "a lock file that the project does not keep",
            Self::Scratch => "a backup or a scratch file",
            Self::WrittenByChecks => "written by running the checks",
        }
    }
}

#[derive(Default)]
pub(crate) struct ExcludedFiles {
    files: BTreeMap<PathBuf, ExclusionReason>,
    /// The files that were already reported to the agent.
    pub reported: BTreeSet<PathBuf>,
    /// Files that an interrupted job excluded. They were lost with its workspace.
    pub earlier: Vec<PathBuf>,
}

impl ExcludedFiles {
    pub(crate) fn replace(&mut self, files: BTreeMap<PathBuf, ExclusionReason>) {
        self.files = files;
    }

    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        self.files.keys().cloned().collect()
    }

    pub(crate) fn add(
        &mut self,
        paths: impl IntoIterator<Item = PathBuf>,
        reason: ExclusionReason,
    ) {
        self.files.extend(paths.into_iter().map(|path| (path, reason)));
    }

    /// Whether a file that the agent wrote on purpose is excluded, and the agent has not been told.
    pub(crate) fn has_unreported(&self, authored: &BTreeSet<PathBuf>) -> bool {
        self.files.iter().any(|(path, reason)| {
            *reason != ExclusionReason::Scratch
                && authored.contains(path)
                && !self.reported.contains(path)
        })
    }

    pub(crate) fn sentences(&self) -> Vec<String> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        for (path, reason) in &self.files {
            by_reason.entry(reason).or_default().push(path.to_string_lossy());
        }
        let sentence = |(reason, paths): (&ExclusionReason, Vec<_>)| {
            format!(
                "Left out of the commit, as {}: {}.",
                reason.in_words(),
                name_list(paths, MAX_NAMED)
            )
        };
        by_reason.into_iter().map(sentence).collect()
    }

    /// The sentences for the agent. Marks the files as reported.
    pub(crate) fn report(&mut self) -> String {
        self.reported.extend(self.files.keys().cloned());
        self.sentences().join("\n")
    }
}

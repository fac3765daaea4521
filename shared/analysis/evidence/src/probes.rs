//! Inserts probes into source files, so that a test run records which lines it reached.

use std::collections::BTreeMap;
use std::path::Path;

use crate::{CodeFile, FileEdits};

/// How one changed line is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineProbe {
    /// The line ran if the probe with this number did.
    Probe(u32),
    /// It has code, but no probe can go there.
    Unknown,
}

/// The probes in one file.
#[derive(Clone, Debug, Default)]
pub struct ProbedFile {
    /// By line. A line with no code to run is absent.
    pub lines: BTreeMap<u32, LineProbe>,
}

/// Numbers the probes of one run, and collects the edited files.
pub struct Prober {
    edits: FileEdits,
}

impl Prober {
    /// The probes append to the file at `hits`.
    pub fn new(_hits: &Path) -> Self {
        Self { edits: FileEdits::new() }
    }

    /// Probes the lines that the file's hunks add, and the places where they only remove code.
    pub fn probe_changes(&mut self, _file: &CodeFile) -> ProbedFile {
        ProbedFile::default()
    }

    /// Probes the start of every named function. Returns each one's probe and plain name.
    pub fn probe_functions(&mut self, _path: &str, _source: &[u8]) -> Vec<(u32, String)> {
        Vec::new()
    }

    pub fn into_edits(self) -> FileEdits {
        self.edits
    }
}

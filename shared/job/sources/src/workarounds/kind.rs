//! A workaround, and what each kind of workaround must provide.

use std::collections::HashMap;

use async_trait::async_trait;
use hedgerow_context::Result;
use hedgerow_detectors::Finding;
use hedgerow_formats::one_line;
use hedgerow_settings::DetectorName;
use serde::{Deserialize, Serialize};

use super::removal::{Removal, line_end, line_start};
use super::snapshot::TextSnapshot;
use crate::{Experimenter, WorkKind, fingerprint};

/// One kind of workaround that needs no model. All of a kind go in one pull request.
#[async_trait]
pub(super) trait WorkaroundKind: Sync {
    fn wording(&self) -> KindWording;

    /// Reads the files, and runs nothing. One that must stay whatever a run shows is marked as kept.
    fn find(&self, files: &TextSnapshot) -> Vec<Workaround>;

    /// Adds what lies outside the repository, and so cannot be remembered with its tree.
    async fn look_up(
        &self,
        _experimenter: &mut Experimenter<'_>,
        _files: &TextSnapshot,
        _found: &mut [Workaround],
    ) -> Result<()> {
        Ok(())
    }

    /// Gives each its verdict. Those found dead must then pass the project's checks too.
    async fn judge(
        &self,
        experimenter: &mut Experimenter<'_>,
        files: &TextSnapshot,
        found: &mut [Workaround],
    ) -> Result<()>;
}

/// How a kind is named and explained.
#[derive(Clone, Copy)]
pub(super) struct KindWording {
    pub rule: &'static str,
    /// One of them. The plural adds an `s`.
    pub noun: &'static str,
    pub title: &'static str,
    /// A sentence on why they are better gone.
    pub benefit: &'static str,
    pub work: WorkKind,
    /// Whether the checks mean something only if tests ran.
    pub needs_tests: bool,
}

/// Something that may no longer be needed.
#[derive(Clone)]
pub(super) struct Workaround {
    pub path: String,
    pub line: u32,
    /// As it is shown to people.
    pub code: String,
    /// The rule, test or package that it is about.
    pub subject: String,
    pub removal: Removal,
    pub fingerprint: String,
    pub verdict: Option<WorkaroundVerdict>,
}

/// What was found out about a workaround.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum WorkaroundVerdict {
    /// What showed it, as a sentence in Markdown with no full stop.
    Dead(String),
    /// Why it stays, as a clause in plain text.
    Kept(String),
}

impl Workaround {
    /// `at` is a byte of `text`, on the line that tells this workaround from others like it.
    pub fn new(
        (path, text, at): (&str, &str, usize),
        code: &str,
        subject: &str,
        removal: Removal,
    ) -> Self {
        let line = one_line(&text[line_start(text, at)..line_end(text, at)], 500);
        Self {
            path: path.to_owned(),
            line: text[..at].matches('\n').count() as u32 + 1,
            code: one_line(code, 120),
            subject: subject.to_owned(),
            removal,
            fingerprint: fingerprint(&[path, &line, subject]),
            verdict: None,
        }
    }

    /// The first reason to keep it stands, and overrules any sign that it is dead.
    pub fn keep(&mut self, why: impl Into<String>) {
        if !self.is_kept() {
            self.verdict = Some(WorkaroundVerdict::Kept(why.into()));
        }
    }

    #[must_use]
    pub fn kept_if(mut self, condition: bool, why: &str) -> Self {
        if condition {
            self.keep(why);
        }
        self
    }

    pub fn show_dead(&mut self, proof: impl Into<String>) {
        if !self.is_kept() {
            self.verdict = Some(WorkaroundVerdict::Dead(proof.into()));
        }
    }

    pub fn is_kept(&self) -> bool {
        matches!(self.verdict, Some(WorkaroundVerdict::Kept(_)))
    }

    pub fn proof(&self) -> Option<&str> {
        match &self.verdict {
            Some(WorkaroundVerdict::Dead(proof)) => Some(proof),
            _ => None,
        }
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.path, self.line)
    }

    pub fn finding(&self, rule: &str) -> Finding {
        let (source, place) = (DetectorName::Workarounds.as_str(), (self.path.as_str(), self.line));
        Finding::new(source, rule, place, self.code.clone(), self.fingerprint.clone())
    }
}

/// A kind's workarounds, each with a fingerprint of its own.
pub(super) fn find_all(kind: &dyn WorkaroundKind, files: &TextSnapshot) -> Vec<Workaround> {
    let (mut found, mut seen) = (kind.find(files), HashMap::<String, usize>::new());
    for workaround in &mut found {
        let twins = seen.entry(workaround.fingerprint.clone()).or_default();
        let parts = [kind.wording().rule, &workaround.fingerprint, &twins.to_string()];
        workaround.fingerprint = fingerprint(&parts);
        *twins += 1;
    }
    found
}

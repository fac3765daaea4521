//! The code that linters share: filtering their diagnostics, and turning those into findings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use hedgerow_project::Project;
use hedgerow_sandbox::{CommandOutput, CommandSpec, RunError};

use crate::{
    Detector, DetectorError, Finding, Result, Severity, SourceFilter, files, fingerprint, fix,
};

/// The most that a linter may print for one project.
pub(crate) const REPORT_BYTES: usize = 256 * 1024 * 1024;

/// A line and a column, in characters, both from 1.
pub(crate) type Position = (usize, usize);

/// One diagnostic from a linter.
pub(crate) struct Lint<Fix> {
    pub rule: String,
    pub file: PathBuf,
    pub start: Position,
    pub end: Position,
    pub message: String,
    pub severity: Severity,
    /// Present only if the fix is safe.
    pub fix: Option<Fix>,
}

/// One of the project's own files, with its lints in order.
pub(crate) struct LintedFile<Fix> {
    pub path: String,
    pub bytes: Vec<u8>,
    pub lints: Vec<Lint<Fix>>,
}

impl<Fix> LintedFile<Fix> {
    pub(crate) fn why_skipped(&self) -> Option<String> {
        let lint = self.lints.iter().find(|lint| lint.rule == Finding::SKIPPED)?;
        Some(format!("it does not parse at line {}: {}", lint.start.0, lint.message))
    }
}

/// An external linter with automatic fixes. Every `Linter` is a [`Detector`].
#[async_trait]
pub(crate) trait Linter: Send + Sync {
    const NAME: &'static str;
    /// How to install it, for the error when it is missing.
    const INSTALL: &'static str;
    /// What `apply` needs to know of each fix.
    type Fix: Send + Sync;

    /// Whether a file, named from the repository's root, shows that there is something to lint.
    fn reads(path: &Path) -> bool;

    /// Runs the linter, and groups its lints with [`by_file`].
    async fn scan(&self, project: &Project) -> Result<Vec<LintedFile<Self::Fix>>>;

    /// Applies as many of the file's fixes as do not conflict.
    async fn apply(&self, project: &Project, file: &LintedFile<Self::Fix>) -> Result<()>;

    /// A command that formats standard input as if it were the file at `path`.
    fn formatter(&self, project: &Project, path: &str) -> CommandSpec;

    fn missing() -> DetectorError {
        DetectorError::Missing { detector: Self::NAME, install: Self::INSTALL }
    }

    fn failed(reason: String) -> DetectorError {
        DetectorError::Failed { detector: Self::NAME, reason }
    }

    async fn run(project: &Project, command: CommandSpec) -> Result<CommandOutput> {
        match project.runner().run(command.whole_stdout(REPORT_BYTES)).await {
            Err(RunError::NotFound { .. }) => Err(Self::missing()),
            result => Ok(result?),
        }
    }
}

#[async_trait]
impl<L: Linter> Detector for L {
    fn name(&self) -> &'static str {
        L::NAME
    }

    fn applies_to(&self, path: &Path) -> bool {
        L::reads(path)
    }

    async fn find(&self, project: &Project) -> Result<Vec<Finding>> {
        Ok(findings(L::NAME, self.scan(project).await?))
    }

    async fn fix(&self, project: &Project, findings: &[Finding]) -> Result<Vec<String>> {
        fix::fix(self, project, findings).await
    }
}

pub(crate) fn findings<Fix>(detector: &str, sources: Vec<LintedFile<Fix>>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for source in sources {
        if let Some(why) = source.why_skipped() {
            findings.push(Finding::skip(detector, &source.path, &why));
            continue;
        }
        let fingerprints = fingerprint::all(detector, &source);
        for (lint, fingerprint) in source.lints.into_iter().zip(fingerprints) {
            let place = (source.path.as_str(), lint.start.0.try_into().unwrap_or(u32::MAX));
            findings.push(Finding {
                severity: lint.severity,
                fixable: lint.fix.is_some(),
                ..Finding::new(detector, &lint.rule, place, lint.message, fingerprint)
            });
        }
    }
    findings
}

/// Groups lints by file, without duplicates or those in vendored, generated or ignored files.
pub(crate) fn by_file<Fix>(
    project: &Project,
    lints: impl IntoIterator<Item = Lint<Fix>>,
) -> Result<Vec<LintedFile<Fix>>> {
    let mut grouped = BTreeMap::<String, Vec<_>>::new();
    for lint in lints {
        let file = project.dir().join(&lint.file);
        // Links are followed, so that a fix can never be written outside the checkout.
        let real = match file.canonicalize() {
            Ok(real) => real,
            Err(_) if !file.starts_with(project.dir()) => continue,
            // A name that is not UTF-8 is reported with replacement characters.
            Err(_) if file.to_string_lossy().contains(char::REPLACEMENT_CHARACTER) => continue,
            Err(cause) => return Err(DetectorError::File { path: file, cause }),
        };
        if let Ok(path) = real.strip_prefix(project.dir())
            && !files::is_foreign(path)
            && !files::is_build_product(path)
            && let Some(path) = path.to_str()
        {
            grouped.entry(path.to_owned()).or_default().push(lint);
        }
    }
    let filter = SourceFilter::of_checkout(project.dir(), grouped.keys().map(Path::new))?;
    grouped.retain(|path, _| !filter.ignores(Path::new(path)));
    let mut sources = Vec::new();
    for (path, mut lints) in grouped {
        let bytes = read(project, &path)?;
        let key =
            |lint: &Lint<Fix>| (lint.start, lint.end, lint.rule.clone(), lint.message.clone());
        lints.sort_by_cached_key(key);
        lints.dedup_by_key(|lint| key(lint));
        if !files::is_generated(&bytes) {
            sources.push(LintedFile { path, bytes, lints });
        }
    }
    Ok(sources)
}

pub(crate) fn read(project: &Project, path: &str) -> Result<Vec<u8>> {
    let path = project.dir().join(path);
    std::fs::read(&path).map_err(|cause| DetectorError::File { path, cause })
}

pub(crate) fn write(project: &Project, path: &str, bytes: &[u8]) -> Result<()> {
    let path = project.dir().join(path);
    std::fs::write(&path, bytes).map_err(|cause| DetectorError::File { path, cause })
}

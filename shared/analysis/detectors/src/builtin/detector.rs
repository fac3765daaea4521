//! The detector that needs nothing installed.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use async_trait::async_trait;
use hedgerow_project::Project;

use crate::builtin::{FileAnalysis, LinterLimits, MAX_FILE_BYTES, smells};
use crate::files::read_regular_file;
use crate::fingerprint::Fingerprints;
use crate::{Detector, DetectorError, Finding, Result, SourceFilter, files};

/// The built-in detector. It keeps no cache in a checkout, where commands could alter it.
#[derive(Clone, Default)]
pub struct BuiltinDetector {
    /// Files to analyse even if a change has since marked them as ignored or generated.
    watched: BTreeSet<String>,
}

impl BuiltinDetector {
    pub const NAME: &'static str = "builtin";

    pub fn watching(findings: &[Finding]) -> Self {
        Self { watched: findings.iter().flat_map(Finding::files).cloned().collect() }
    }

    /// Analyses files, each given as a path and its bytes, on every core.
    pub fn analyze_all(sources: &[(String, Vec<u8>)]) -> Vec<FileAnalysis> {
        on_all_cores(sources, |(path, bytes)| Self::default().read(path, bytes))
    }

    pub fn findings(files: &[(&str, &FileAnalysis)], limits: &LinterLimits) -> Vec<Finding> {
        let mut findings = Vec::new();
        for ((path, analysis), smells) in files.iter().zip(smells(files, limits)) {
            match analysis {
                FileAnalysis::TooLarge => {
                    let why = format!("it is over {} KiB", MAX_FILE_BYTES / 1024);
                    findings.push(Finding::skip(Self::NAME, path, &why));
                }
                FileAnalysis::Unparsable => {
                    findings.push(Finding::skip(Self::NAME, path, "it does not parse"));
                }
                FileAnalysis::Read(_) | FileAnalysis::MachineMade => {}
            }
            let mut fingerprints = Fingerprints::default();
            findings.extend(smells.into_iter().map(|smell| Finding {
                scope: smell.scope,
                last_line: smell.last,
                weight: smell.weight,
                original: smell.original,
                ..Finding::new(
                    Self::NAME,
                    smell.rule.name(),
                    (path, smell.line),
                    smell.message,
                    fingerprints.next(&[Self::NAME, smell.rule.name(), path, &smell.identity]),
                )
            }));
        }
        findings
    }

    fn read(&self, path: &str, bytes: &[u8]) -> FileAnalysis {
        let is_watched = self.watched.contains(path);
        if !is_watched && files::is_generated(bytes) {
            return FileAnalysis::MachineMade;
        }
        match crate::builtin::analyze(path, bytes) {
            FileAnalysis::MachineMade if is_watched => FileAnalysis::Unparsable,
            analysis => analysis,
        }
    }

    fn find_in(&self, dir: &Path) -> Result<Vec<Finding>> {
        let own: Vec<_> = files::own_files(dir).collect();
        let filter = SourceFilter::of_checkout(dir, own.iter().map(PathBuf::as_path))?;
        let mut paths: Vec<_> = own.iter().filter_map(|path| path.to_str()).collect();
        paths.retain(|path| filter.includes(Path::new(path)) || self.watched.contains(*path));
        let analyses = on_all_cores(&paths, |path| {
            Ok(self.read(path, &read_regular_file(dir, Path::new(path))?.unwrap_or_default()))
        });
        let analyses = analyses.into_iter().collect::<Result<Vec<_>>>()?;
        // The project's limits affect only weights, which choose tasks but never judge a change.
        Ok(Self::findings(
            &paths.into_iter().zip(&analyses).collect::<Vec<_>>(),
            &LinterLimits::default(),
        ))
    }
}

#[async_trait]
impl Detector for BuiltinDetector {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    async fn find(&self, project: &Project) -> Result<Vec<Finding>> {
        let (detector, dir) = (self.clone(), project.dir().to_owned());
        tokio::task::spawn_blocking(move || detector.find_in(&dir)).await.map_err(|panic| {
            DetectorError::Failed { detector: Self::NAME, reason: panic.to_string() }
        })?
    }
}

fn on_all_cores<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.iter().zip(&mut results));
    let next = || queue.lock().ok()?.next();
    std::thread::scope(|threads| {
        for _ in 0..cores.min(items.len()) {
            threads.spawn(|| {
                while let Some((item, result)) = next() {
                    *result = Some(work(item));
                }
            });
        }
    });
    results.into_iter().flatten().collect()
}
